/* Protection domains and memory regions: the only way from a request to the program's memory. */
#pragma once

#include "transport/engine/engine.h"

/* A key is an id, a bit that tells an rkey from an lkey, and eight bits more. */
#define KEY_ID_SHIFT 9
#define KEY_IS_REMOTE BIT(8)
#define KEY_IDS (1U << (32 - KEY_ID_SHIFT))

struct pd {
	struct engine *engine;
	struct pd *base; /* itself; but for a parent domain, the PD that it stands for */
	uint32_t users;
};

enum region_kind {
	REGION_MEMORY,
	REGION_WINDOW_1,
	REGION_WINDOW_2,
};

struct region {
	struct table_entry entry;
	enum region_kind kind;
	uint32_t lkey, rkey;
	unsigned int access;
	struct pd *pd;
	uint64_t iova, length;
	uint64_t address; /* in the program, of the byte at `iova` */
	struct memory *memory;
	uint32_t windows; /* bound to this MR */
	/* Of a window, while it is bound. Only type 2 is tied to a QP. */
	struct region *parent;
	uint32_t qpn;
	void *owner;
};

/* A wish to touch memory. `right` has ibv_access_flags, and is 0 to read locally. */
struct access {
	uint32_t key;
	unsigned int right;
	uint64_t address, length;
	uint32_t qpn; /* through which a remote access comes */
};

struct sge_list {
	const struct pd *pd;
	const struct ibv_sge *sges;
	uint32_t count;
};

/* For windows. region_find goes by a key's id alone. */
int region_add(struct pd *pd, enum region_kind kind, struct region **created);
struct region *region_find(const struct engine *engine, uint32_t key);
void region_unbind(struct region *window);

static inline bool pd_is_same(const struct pd *one, const struct pd *other)
{
	return one->base == other->base;
}

/* These return false after filling in `fault`. */
bool access_check(const struct pd *pd, const struct access *access, struct fault *fault);
bool access_read(const struct pd *pd, const struct access *access, void *to, struct fault *fault);
bool access_write(const struct pd *pd, const struct access *access, const void *from,
		  struct fault *fault);
bool access_atomic(const struct pd *pd, const struct access *access,
		   const struct atomic_request *request, uint64_t *original, struct fault *fault);

bool sges_check(const struct sge_list *list, unsigned int right, struct fault *fault);

/* Only the bytes that move are checked. The list must be long enough. */
bool sges_gather(const struct sge_list *list, uint64_t offset, uint8_t *to, uint32_t length,
		 struct fault *fault);
bool sges_scatter(const struct sge_list *list, uint64_t offset, const uint8_t *from,
		  uint32_t length, struct fault *fault);

static inline uint64_t sges_length(const struct ibv_sge *sges, uint32_t count)
{
	uint64_t length = 0;

	for (uint32_t i = 0; i < count; i++)
		length += sges[i].length;
	return length;
}

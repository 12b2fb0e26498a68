/* Protection domains and memory regions: the only way from a request to the program's memory. */
#pragma once

#include "transport/engine/engine.h"

/* A key is an id, a bit that tells an rkey from an lkey, and eight bits more. */
#define KEY_ID_SHIFT 9
#define KEY_IS_REMOTE BIT(8)
#define KEY_IDS (1U << (32 - KEY_ID_SHIFT))

#define REMOTE_RIGHTS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

struct pd {
	struct engine *engine;
	uint32_t users;
};

struct region {
	struct table_entry entry;
	uint32_t lkey, rkey;
	unsigned int access;
	struct pd *pd;
	uint64_t iova, length;
	uint64_t address; /* in the program, of the byte at `iova` */
};

struct region_attr {
	uint64_t address, iova, length;
	unsigned int access;
};

/* A wish to touch memory. `right` is one ibv_access_flags bit, or 0 to read locally. */
struct access {
	uint32_t key;
	unsigned int right;
	uint64_t address, length;
};

struct sge_list {
	const struct pd *pd;
	const struct ibv_sge *sges;
	uint32_t count;
};

int pd_create(struct engine *engine, struct pd **created);
int pd_destroy(struct pd *pd);

int region_create(struct pd *pd, const struct region_attr *attr, struct region **created);
int region_destroy(struct region *region);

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

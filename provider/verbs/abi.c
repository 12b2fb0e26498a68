#include "provider/verbs/abi.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "provider/protocol/settings.h"
#include "transport/base/util.h"

enum {
	OLDEST_RELEASE = 36,
	NEWEST_RELEASE = 65,
	FIRST_WITH_ATOMIC_WRITE = 44,
	FIRST_WITH_FLUSH = 45,
	QP_IS_EXTENDED = 2,
	MATCH_BY_NAME = 2,
	/* The library's own fields, whose number grows, surround the public structures. */
	DEVICE_SIZE = sizeof(struct ibv_device) + 512,
	CONTEXT_SIZE = sizeof(struct ibv_context) + 2048,
};

struct match {
	void *unused;
	union {
		const char *pattern;
		uint64_t driver_id;
	};
	uint16_t vendor, device;
	uint8_t kind; /* 0 ends the table */
};

struct driver {
	const char *name;
	uint32_t least_kernel_abi, most_kernel_abi;
	const struct match *matches;
	void *static_providers;
	abi_function match_device;
	void *(*alloc_context)(struct ibv_device *device, int command_fd, void *private_data);
	abi_function import_context;
	void *(*alloc_device)(void *sysfs_device);
	void (*uninit_device)(void *device);
};

/* What we keep right behind each ibv_context. */
struct context_tail {
	void *owner;
	void *allocation;
};

static struct {
	const struct abi_provider *provider;
	int release;
	abi_function table[OP_COUNT];
	void *(*alloc_context)(struct ibv_device *device, int command_fd, size_t size, void *offset,
			       uint32_t driver_id);
	void (*set_ops)(void *context, const abi_function *table);
	void (*uninit_context)(void *context);
} library;

/* The library's context ends in the public one, which begins with the device. */
static struct ibv_context *find_public_context(void **words, const struct ibv_device *device)
{
	while (*words != device)
		words++;
	return (struct ibv_context *)words;
}

void abi_close(struct ibv_context *verbs)
{
	void *allocation = ((struct context_tail *)(verbs + 1))->allocation;

	library.uninit_context(allocation);
	free(allocation);
}

static void *alloc_context(struct ibv_device *device, int command_fd, void *private_data)
{
	void *allocation = library.alloc_context(device, command_fd, CONTEXT_SIZE, NULL, 0);
	struct ibv_context *verbs;
	struct context_tail *tail;
	int error;

	if (!allocation)
		return NULL;
	verbs = find_public_context(allocation, device);
	tail = (struct context_tail *)(verbs + 1);
	tail->allocation = allocation;
	library.set_ops(allocation, library.table);
	tail->owner = library.provider->open(verbs);
	if (tail->owner)
		return allocation;
	error = errno;
	abi_close(verbs);
	errno = error;
	return NULL;
}

void abi_mark_extended(struct abi_qp *qp, abi_function atomic_write, abi_function flush)
{
	abi_function *slot =
		(abi_function *)((char *)qp + offsetof(struct ibv_qp_ex, wr_abort)) + 1;
	uint32_t flags = QP_IS_EXTENDED;

	if (library.release >= FIRST_WITH_ATOMIC_WRITE)
		*slot++ = atomic_write;
	if (library.release >= FIRST_WITH_FLUSH)
		*slot++ = flush;
	memcpy(slot, &flags, sizeof(flags));
}

static void *alloc_device(void *sysfs_device)
{
	return calloc(1, DEVICE_SIZE);
}

/* The release ends the library's real name: libibverbs.so.1.14.44.0 is release 44. */
static int find_release(void *handle)
{
	struct link_map *map;
	char path[PATH_MAX];
	char *dot;

	if (dlinfo(handle, RTLD_DI_LINKMAP, &map) || !realpath(map->l_name, path))
		return 0;
	dot = strrchr(path, '.');
	if (dot) {
		*dot = '\0';
		dot = strrchr(path, '.');
	}
	return dot ? (int)strtol(dot + 1, NULL, 10) : 0;
}

static void lay_out_table(int release)
{
#define FIRST_RELEASE(name, first) first,
	static const uint8_t first_release[OP_COUNT] = { ABI_OPERATIONS(FIRST_RELEASE) };
	abi_function *slot = library.table;

	for (int operation = 0; operation < OP_COUNT; operation++)
		if (first_release[operation] <= release)
			*slot++ = library.provider->operations[operation];
}

/* Its name ends in the release that last changed the private interface. */
static void *find_register_function(void *handle, int release)
{
	void *function = NULL;

	for (int abi = release; !function && abi >= 34; abi--) {
		char name[48];

		snprintf(name, sizeof(name), "verbs_register_driver_%d", abi);
		function = dlsym(handle, name);
	}
	return function;
}

void abi_register(const struct abi_provider *provider)
{
	static const struct match matches[] = {
		{ .pattern = "rdma_device:*N" DEVICE_NAME, .kind = MATCH_BY_NAME },
		{ 0 },
	};
	static const struct driver driver = { .name = "uroce",
					      .most_kernel_abi = INT32_MAX,
					      .matches = matches,
					      .alloc_context = alloc_context,
					      .alloc_device = alloc_device,
					      .uninit_device = free };
	/* By handle, since a program that used dlopen may have kept the symbols to itself. */
	void *handle = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
	int release = handle ? find_release(handle) : 0;
	void (*register_driver)(const struct driver *) = NULL;

	if (release >= OLDEST_RELEASE && release <= NEWEST_RELEASE) {
		register_driver = find_register_function(handle, release);
		library.alloc_context = dlsym(handle, "_verbs_init_and_alloc_context");
		library.set_ops = dlsym(handle, "verbs_set_ops");
		library.uninit_context = dlsym(handle, "verbs_uninit_context");
	}
	if (!register_driver || !library.alloc_context || !library.set_ops ||
	    !library.uninit_context) {
		fprintf(stderr, "uroce: this libibverbs is release %d; use one from %d to %d\n",
			release, OLDEST_RELEASE, NEWEST_RELEASE);
		return;
	}
	library.provider = provider;
	library.release = release;
	lay_out_table(release);
	register_driver(&driver);
}

#include "tests/e2e/lib/churn/regions.h"

#include <dlfcn.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdlib.h>

#undef ibv_reg_mr
#define EXPORTED __attribute__((visibility("default")))
#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum {
	MAX_REGIONS = 4096
};

/* Without a lock: a cache may deregister in a thread of its own, or inside free(). */
static struct region {
	_Atomic(struct ibv_mr *) mr;
	uintptr_t start;
	size_t length;
} regions[MAX_REGIONS];
static atomic_uint region_count;

static struct ibv_mr *note(struct ibv_mr *mr, const void *start, size_t length)
{
	unsigned int index = region_count++;

	if (index >= MAX_REGIONS)
		errx(EXIT_FAILURE, "too many registrations");
	regions[index].start = (uintptr_t)start;
	regions[index].length = length;
	regions[index].mr = mr;
	return mr;
}

EXPORTED struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return note(REAL(ibv_reg_mr)(pd, addr, length, access), addr, length);
}

EXPORTED struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
					 uint64_t iova, unsigned int access)
{
	return note(REAL(ibv_reg_mr_iova2)(pd, addr, length, iova, access), addr, length);
}

EXPORTED int ibv_dereg_mr(struct ibv_mr *mr)
{
	for (unsigned int i = 0; i < region_count; i++)
		if (regions[i].mr == mr)
			regions[i].mr = NULL;
	return REAL(ibv_dereg_mr)(mr);
}

static bool covers(const struct region *region, const void *byte)
{
	return (uintptr_t)byte - region->start < region->length;
}

bool regions_hold(const void *byte)
{
	for (unsigned int i = 0; i < region_count; i++)
		if (regions[i].mr && covers(&regions[i], byte))
			return true;
	return false;
}

unsigned int regions_made_over(const void *byte)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < region_count; i++)
		count += covers(&regions[i], byte);
	return count;
}

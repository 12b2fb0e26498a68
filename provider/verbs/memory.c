#include "provider/verbs/memory.h"

#include <errno.h>

#include "provider/verbs/guarded_memory.h"
#include "transport/engine/route.h"

struct verbs_mr {
	struct abi_mr abi;
	struct object object;
	struct region *region;
};

struct verbs_ah {
	struct ah ah;
	struct object object;
};

static int release_pd(struct object *object)
{
	return pd_destroy(container_of(object, struct verbs_pd, object)->pd);
}

struct ibv_pd *verb_alloc_pd(struct ibv_context *context)
{
	struct verbs_pd *pd = object_begin(context, sizeof(*pd));

	if (!pd)
		return NULL;
	pd->verbs.handle = context_of(context)->next_handle++;
	return object_finish(context, pd, &pd->object, release_pd,
			     pd_create(&device_of(context)->engine, &pd->pd));
}

int verb_dealloc_pd(struct ibv_pd *verbs)
{
	return object_destroy(&container_of(verbs, struct verbs_pd, verbs)->object);
}

static int release_mr(struct object *object)
{
	return region_destroy(container_of(object, struct verbs_mr, object)->region);
}

static int create_region(struct verbs_mr *mr, struct pd *pd, const struct region_attr *attr,
			 int populate_error)
{
	int error = region_create(pd, attr, &mr->region);

	if (error)
		return error;
	if (populate_error) {
		region_destroy(mr->region);
		return engine_refuse(pd->engine, 0, -populate_error,
				     (struct fault){ .cause = CAUSE_UNMAPPED,
						     .address = attr->address,
						     .seen = attr->length,
						     .wanted = attr->access });
	}
	mr->abi.access = (int)attr->access;
	mr->abi.verbs.handle = mr->region->entry.id;
	mr->abi.verbs.lkey = mr->region->lkey;
	mr->abi.verbs.rkey = mr->region->rkey;
	return 0;
}

struct ibv_mr *verb_reg_mr(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
			   int access)
{
	struct region_attr attr = { (uintptr_t)address, iova, length, (unsigned int)access };
	/* Before the lock is taken, since it can take seconds. */
	int error = memory_populate(address, length, access & IBV_ACCESS_LOCAL_WRITE);
	struct verbs_mr *mr = object_begin(pd->context, sizeof(*mr));

	if (!mr)
		return NULL;
	return object_finish(pd->context, mr, &mr->object, release_mr,
			     create_region(mr, pd_of(pd), &attr, error));
}

int verb_dereg_mr(struct ibv_mr *verbs)
{
	return object_destroy(&container_of(verbs, struct verbs_mr, abi.verbs)->object);
}

static int release_ah(struct object *object)
{
	ah_release(&container_of(object, struct verbs_ah, object)->ah);
	return 0;
}

struct ibv_ah *verb_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct verbs_ah *ah = object_begin(pd->context, sizeof(*ah));

	if (!ah)
		return NULL;
	ah->ah.verbs.handle = context_of(pd->context)->next_handle++;
	return object_finish(pd->context, ah, &ah->object, release_ah,
			     ah_init(&ah->ah, pd_of(pd), attr));
}

int verb_destroy_ah(struct ibv_ah *verbs)
{
	return object_destroy(&container_of(verbs, struct verbs_ah, ah.verbs)->object);
}

#include "provider/verbs/device_memory.h"

#include <errno.h>
#include <stdlib.h>

#include "provider/verbs/mr.h"

#define COPY_ALIGNMENT 4

struct verbs_dm {
	struct ibv_dm verbs;
	struct object object;
	uint32_t users;
	size_t length;
	uint8_t *bytes;
};

static struct verbs_dm *dm_of(struct ibv_dm *verbs)
{
	return container_of(verbs, struct verbs_dm, verbs);
}

static int check_range(struct verbs_dm *dm, uint64_t offset, size_t length, int error)
{
	if (offset <= dm->length && length <= dm->length - offset)
		return 0;
	return device_refuse(dm->object.context->device, error,
			     (struct fault){ .cause = CAUSE_OUT_OF_BOUNDS,
					     .address = offset,
					     .seen = length,
					     .wanted = dm->length });
}

static int copy(struct verbs_dm *dm, uint64_t offset, size_t length, const void *from, void *to)
{
	struct device *device = dm->object.context->device;
	int error = check_range(dm, offset, length, EFAULT);

	if (!error && (offset | length) % COPY_ALIGNMENT)
		error = device_refuse(device, EINVAL, FAULT(MISALIGNED_COPY, offset, length));
	if (error || !length)
		return verb_result(error);
	device_lock(device);
	memcpy(to ? to : dm->bytes + offset, from ? from : dm->bytes + offset, length);
	device_unlock(device);
	return 0;
}

static int copy_to_device(struct ibv_dm *verbs, uint64_t offset, const void *from, size_t length)
{
	return copy(dm_of(verbs), offset, length, from, NULL);
}

static int copy_from_device(void *to, struct ibv_dm *verbs, uint64_t offset, size_t length)
{
	return copy(dm_of(verbs), offset, length, NULL, to);
}

static int release_dm(struct object *object)
{
	struct verbs_dm *dm = container_of(object, struct verbs_dm, object);
	int error = check_unused(object, dm->users);

	if (error)
		return error;
	object->context->device->device_memory_used -= dm->length;
	free(dm->bytes);
	return 0;
}

static int create(struct verbs_dm *dm, struct ibv_context *context,
		  const struct ibv_alloc_dm_attr *attr)
{
	struct device *device = device_of(context);
	struct engine *engine = &device->engine;
	unsigned int most_alignment = (unsigned int)__builtin_ctz(MAX_DEVICE_MEMORY);

	if (attr->comp_mask)
		return engine_refuse_value(engine, 0, "comp_mask", attr->comp_mask, 0);
	if (!attr->length || attr->length > MAX_DEVICE_MEMORY)
		return engine_refuse_value(engine, 0, "length", attr->length, MAX_DEVICE_MEMORY);
	if (attr->log_align_req > most_alignment)
		return engine_refuse_value(engine, 0, "log_align_req", attr->log_align_req,
					   most_alignment);
	if (attr->length > MAX_DEVICE_MEMORY - device->device_memory_used)
		return engine_refuse(engine, 0, ENOMEM,
				     FAULT_IN("bytes of device memory", LIMIT_REACHED,
					      device->device_memory_used, MAX_DEVICE_MEMORY));
	/* Its addresses count from 0, which meets any alignment. */
	dm->bytes = calloc(1, attr->length);
	if (!dm->bytes)
		return -ENOMEM;
	dm->length = attr->length;
	dm->verbs = (struct ibv_dm){ context, copy_to_device, copy_from_device };
	device->device_memory_used += attr->length;
	return 0;
}

struct ibv_dm *verb_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	struct verbs_dm *dm = object_begin(context, sizeof(*dm));

	return dm ? object_finish(context, dm, &dm->object, release_dm, create(dm, context, attr))
		  : NULL;
}

int verb_free_dm(struct ibv_dm *verbs)
{
	return object_destroy(&dm_of(verbs)->object);
}

struct ibv_mr *verb_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *verbs, uint64_t offset,
			      size_t length, unsigned int access)
{
	struct verbs_dm *dm = dm_of(verbs);
	struct device *device = device_of(pd->context);
	int error = check_range(dm, offset, length, EINVAL);

	if (!error && verbs->context != pd->context)
		error = device_refuse(device, EINVAL, FAULT(OTHER_CONTEXT, 0, 0));
	if (!error && (!(access & IBV_ACCESS_ZERO_BASED) || access & IBV_ACCESS_ON_DEMAND))
		error = device_refuse(device, EINVAL, FAULT(NOT_ZERO_BASED, access, 0));
	if (verb_result(error))
		return NULL;
	return mr_create(pd,
			 &(struct region_attr){ (uintptr_t)dm->bytes + offset, 0, length, access },
			 &dm->users);
}

#include "provider/verbs/mr.h"

#include <errno.h>

#include "transport/engine/window.h"

struct verbs_mw {
	struct ibv_mw verbs;
	struct object object;
	struct region *window;
};

static int release_mr(struct object *object)
{
	struct verbs_mr *mr = container_of(object, struct verbs_mr, object);
	int error = region_destroy(mr->region);

	if (error)
		return error;
	explainer_note_key_destroyed(object->context->device, mr->abi.verbs.lkey);
	registration_end(object->context->device, &mr->registration);
	pin_destroy(mr->pin);
	if (mr->backing_users)
		--*mr->backing_users;
	return 0;
}

struct ibv_mr *mr_create(struct ibv_pd *pd, const struct region_attr *attr, uint32_t *backing_users)
{
	struct verbs_mr *mr = object_begin(pd->context, sizeof(*mr));
	int error;

	if (!mr)
		return NULL;
	error = region_create(pd_of(pd), attr, &mr->region);
	if (!error) {
		mr->abi.access = (int)attr->access;
		mr->abi.verbs = (struct ibv_mr){ .context = pd->context,
						 .pd = pd,
						 .length = attr->length,
						 .handle = mr->region->entry.id,
						 .lkey = mr->region->lkey,
						 .rkey = mr->region->rkey };
		mr->region->owner = mr;
		mr->backing_users = backing_users;
		if (backing_users)
			++*backing_users;
	}
	return object_finish(pd->context, mr, &mr->object, release_mr, error);
}

/* A window may be given rights that its MR lacks, so Linux takes MW_BIND for writing too. */
static bool needs_writable_pages(unsigned int access)
{
	return access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
}

/* Without the lock, since it can take seconds. */
static int populate(struct device *device, const struct region_attr *attr)
{
	int error =
		memory_populate(attr->address, attr->length, needs_writable_pages(attr->access));

	if (!error)
		return 0;
	return device_refuse(device, -error,
			     (struct fault){ .cause = CAUSE_UNMAPPED,
					     .address = attr->address,
					     .seen = attr->length,
					     .wanted = attr->access });
}

/* Leaves `*pin` NULL for a region that follows its address, or has no pages. */
static int pin_pages(struct device *device, struct region_attr *attr, struct pin **pin)
{
	int error;

	*pin = NULL;
	attr->memory = NULL;
	if (attr->access & IBV_ACCESS_ON_DEMAND || !attr->length)
		return 0;
	error = populate(device, attr);
	if (error)
		return error;
	*pin = pin_create(attr->address, attr->length);
	if (!*pin)
		return device_refuse(device, ENOMEM, FAULT(OUT_OF_MEMORY, 0, 0));
	attr->memory = &(*pin)->memory;
	return 0;
}

static int check_attr(struct device *device, const struct region_attr *attr)
{
	int error;

	device_lock(device);
	error = region_check_attr(&device->engine, attr);
	device_unlock(device);
	return error;
}

static void abandon(struct device *device, struct registration *charged, struct pin *pin)
{
	device_lock(device);
	registration_end(device, charged);
	device_unlock(device);
	pin_destroy(pin);
}

struct ibv_mr *verb_reg_mr(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
			   int access)
{
	struct region_attr attr = { (uintptr_t)address, iova, length, (unsigned int)access };
	struct device *device = device_of(pd->context);
	struct registration charged = { 0 };
	struct verbs_mr *mr = NULL;
	struct pin *pin = NULL;
	int error = (attr.address - iova) % (uint64_t)getpagesize()
			    ? device_refuse(device, EINVAL, FAULT(IOVA_OFFSET, iova, attr.address))
			    : check_attr(device, &attr);

	if (!error)
		error = registration_charge(device, &attr, NULL, &charged);
	if (!error)
		error = pin_pages(device, &attr, &pin);
	if (!verb_result(error))
		mr = (struct verbs_mr *)mr_create(pd, &attr, NULL);
	if (!mr) {
		abandon(device, &charged, pin);
		return NULL;
	}
	mr->pin = pin;
	mr->registration = charged;
	registration_watch(device, &mr->registration, mr->region);
	return &mr->abi.verbs;
}

/* As in mlx5, an MR keeps its pages unless its range changes, or it needs them in another way. */
static bool keeps_pages(const struct region *region, int flags, unsigned int access)
{
	return !(flags & IBV_REREG_MR_CHANGE_TRANSLATION) &&
	       !((region->access ^ access) & IBV_ACCESS_ON_DEMAND) &&
	       needs_writable_pages(region->access) >= needs_writable_pages(access);
}

static int change(struct verbs_mr *mr, int flags, struct pd *pd, struct region_attr *attr)
{
	struct device *device = mr->object.context->device;
	bool is_same = keeps_pages(mr->region, flags, attr->access);
	struct registration charged = { 0 };
	struct pin *pin = NULL;
	int error = registration_charge(device, attr, &mr->registration, &charged);

	if (!error && !is_same)
		error = pin_pages(device, attr, &pin);
	device_lock(device);
	if (!error)
		error = region_change(mr->region, pd, attr);
	if (!error) {
		registration_end(device, &mr->registration);
		mr->registration = charged;
		mr->abi.access = (int)attr->access;
	}
	device_unlock(device);
	if (error) {
		abandon(device, &charged, pin);
		return error;
	}
	if (!is_same) {
		pin_destroy(mr->pin);
		mr->pin = pin;
	}
	registration_watch(device, &mr->registration, mr->region);
	return 0;
}

int verb_rereg_mr(struct ibv_mr *verbs, int flags, struct ibv_pd *pd, void *address, size_t length,
		  int access)
{
	struct verbs_mr *mr = container_of(verbs, struct verbs_mr, abi.verbs);
	struct device *device = device_of(verbs->context);
	const struct region *region = mr->region;
	struct region_attr attr = { region->address, region->iova, region->length, region->access,
				    region->memory };
	int error;

	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION)
		attr = (struct region_attr){ (uintptr_t)address, (uintptr_t)address, length,
					     attr.access };
	if (flags & IBV_REREG_MR_CHANGE_ACCESS)
		attr.access = (unsigned int)access;
	if (!(flags & IBV_REREG_MR_CHANGE_PD))
		pd = verbs->pd;
	if (!pd || pd->context != verbs->context)
		return verb_result(device_refuse(device, EINVAL,
						 pd ? FAULT(OTHER_CONTEXT, 0, 0)
						    : FAULT_IN("pd", NULL_ARGUMENT, 0, 0)));
	if (mr->backing_users)
		return verb_result(device_refuse(
			device, EOPNOTSUPP,
			FAULT_IN("changing an MR of device memory", UNSUPPORTED, 0, 0)));
	error = check_attr(device, &attr);
	return verb_result(error ? error : change(mr, flags, pd_of(pd), &attr));
}

int verb_dereg_mr(struct ibv_mr *verbs)
{
	return object_destroy(&container_of(verbs, struct verbs_mr, abi.verbs)->object);
}

/* Finds the program's memory behind an SGE. The errnos are mlx5's. */
static int locate_advice(struct pd *pd, const struct ibv_sge *sge, unsigned int right,
			 struct region_attr *range)
{
	static const uint8_t errors[CAUSE_COUNT] = { [CAUSE_BAD_KEY] = ENOENT,
						     [CAUSE_WRONG_PD] = EPERM,
						     [CAUSE_NO_RIGHT] = EPERM,
						     [CAUSE_OUT_OF_BOUNDS] = EFAULT };
	const struct region *region = region_find(pd->engine, sge->lkey);
	struct fault fault = { .cause = CAUSE_BAD_KEY, .key = sge->lkey };

	if (!region ||
	    !access_check(pd, &(struct access){ sge->lkey, right, sge->addr, sge->length }, &fault))
		return engine_refuse(pd->engine, 0, errors[fault.cause], fault);
	if (!(region->access & IBV_ACCESS_ON_DEMAND))
		return engine_refuse(pd->engine, 0, EINVAL,
				     (struct fault){ .cause = CAUSE_NO_RIGHT,
						     .key = sge->lkey,
						     .wanted = IBV_ACCESS_ON_DEMAND });
	*range = (struct region_attr){ region->address + (sge->addr - region->iova), 0, sge->length,
				       right };
	return 0;
}

int verb_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		   struct ibv_sge *sges, uint32_t count)
{
	struct device *device = device_of(pd->context);
	unsigned int right =
		advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE ? IBV_ACCESS_LOCAL_WRITE : 0;
	int error = 0;

	if (advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT || flags & ~IBV_ADVISE_MR_FLAG_FLUSH)
		error = device_refuse(device, EOPNOTSUPP,
				      advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT
					      ? FAULT_IN("advice", UNSUPPORTED, advice, 0)
					      : FAULT_IN("flags", UNSUPPORTED, flags, 0));
	for (uint32_t i = 0; !error && i < count; i++) {
		struct region_attr range = { 0 };

		device_lock(device);
		error = locate_advice(pd_of(pd), &sges[i], right, &range);
		device_unlock(device);
		if (error || advice == IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
			continue;
		/* Without the flag it is only a hint, and cannot fail. */
		if (flags & IBV_ADVISE_MR_FLAG_FLUSH)
			error = populate(device, &range);
		else
			memory_populate(range.address, range.length, right);
	}
	return verb_result(error);
}

static int release_mw(struct object *object)
{
	return region_destroy(container_of(object, struct verbs_mw, object)->window);
}

struct ibv_mw *verb_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct verbs_mw *mw = object_begin(pd->context, sizeof(*mw));
	int error;

	if (!mw)
		return NULL;
	error = window_create(pd_of(pd), type, &mw->window);
	if (!error)
		mw->verbs = (struct ibv_mw){ pd->context, pd, mw->window->rkey,
					     mw->window->entry.id, type };
	return object_finish(pd->context, mw, &mw->object, release_mw, error);
}

int verb_dealloc_mw(struct ibv_mw *verbs)
{
	return object_destroy(&container_of(verbs, struct verbs_mw, verbs)->object);
}

int verb_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr wr = { .wr_id = bind->wr_id,
				  .opcode = IBV_WR_BIND_MW,
				  .send_flags = bind->send_flags,
				  .bind_mw = { mw, ibv_inc_rkey(mw->rkey), bind->bind_info } };
	struct ibv_send_wr *bad_wr;
	int error = ibv_post_send(qp, &wr, &bad_wr);

	if (!error)
		mw->rkey = wr.bind_mw.rkey;
	return error;
}

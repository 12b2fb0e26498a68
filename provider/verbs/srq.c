#include "provider/verbs/srq.h"

#include <errno.h>
#include <stdlib.h>

#include "provider/verbs/call.h"
#include "provider/verbs/explain/hangs.h"
#include "provider/verbs/pd.h"

#define XRC_ATTRS (IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ)

static int release_srq(struct object *object)
{
	struct verbs_srq *srq = container_of(object, struct verbs_srq, object);
	int error = srq_destroy(srq->srq);

	if (!error && srq->xrcd)
		xrcd_put(srq->xrcd);
	return error;
}

static int check_attr(struct ibv_context *context, const struct ibv_srq_init_attr_ex *attr,
		      enum ibv_srq_type type)
{
	struct engine *engine = &device_of(context)->engine;
	uint32_t needed = IBV_SRQ_INIT_ATTR_PD | (type == IBV_SRQT_XRC ? XRC_ATTRS : 0);
	int error = check_flags(engine, "comp_mask", attr->comp_mask,
				IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | XRC_ATTRS);

	if (error)
		return error;
	if (type != IBV_SRQT_BASIC && type != IBV_SRQT_XRC)
		return engine_refuse(engine, 0, EOPNOTSUPP,
				     FAULT_IN("srq_type", UNSUPPORTED, type, 0));
	if (needed & ~attr->comp_mask || !attr->pd ||
	    (type == IBV_SRQT_XRC && (!attr->xrcd || !attr->cq)))
		return engine_refuse(engine, 0, EINVAL, FAULT(WRONG_MASK, attr->comp_mask, needed));
	if (attr->pd->context != context ||
	    (type == IBV_SRQT_XRC &&
	     (attr->xrcd->context != context || attr->cq->context != context)))
		return engine_refuse(engine, 0, EINVAL, FAULT(OTHER_CONTEXT, 0, 0));
	return 0;
}

static int create(struct verbs_srq *srq, struct ibv_context *context,
		  struct ibv_srq_init_attr_ex *attr)
{
	enum ibv_srq_type type =
		attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE ? attr->srq_type : IBV_SRQT_BASIC;
	struct srq_config config = { .attr = attr->attr, .owner = &srq->object };
	int error = check_attr(context, attr, type);

	if (error)
		return error;
	if (type == IBV_SRQT_XRC) {
		srq->xrcd = attr->xrcd;
		config.domain = domain_of(attr->xrcd);
		config.cq = cq_of(attr->cq);
	}
	error = srq_create(pd_of(attr->pd), &config, &srq->srq);
	if (error)
		return error;
	if (srq->xrcd)
		xrcd_hold(srq->xrcd);
	attr->attr.max_sge = srq->srq->rq.max_sge;
	srq->verbs = (struct ibv_srq){ context, attr->srq_context, attr->pd, srq->srq->entry.id };
	pthread_mutex_init(&srq->verbs.mutex, NULL);
	pthread_cond_init(&srq->verbs.cond, NULL);
	return 0;
}

struct ibv_srq *verb_create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	struct verbs_srq *srq = object_begin(context, sizeof(*srq));

	return srq ? object_finish(context, srq, &srq->object, release_srq,
				   create(srq, context, attr))
		   : NULL;
}

struct ibv_srq *verb_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex extended = { attr->srq_context, attr->attr,
						 IBV_SRQ_INIT_ATTR_PD, .pd = pd };
	struct ibv_srq *srq = verb_create_srq_ex(pd->context, &extended);

	attr->attr = extended.attr;
	return srq;
}

int verb_destroy_srq(struct ibv_srq *verbs)
{
	struct verbs_srq *srq = container_of(verbs, struct verbs_srq, verbs);
	int error = object_release(&srq->object);

	if (error)
		return error;
	await_acknowledgements(device_of(verbs->context), &verbs->mutex, &verbs->cond,
			       &verbs->events_completed, srq->object.async_events,
			       "ibv_ack_async_event");
	free(srq);
	return 0;
}

int verb_modify_srq(struct ibv_srq *verbs, struct ibv_srq_attr *attr, int mask)
{
	struct device *device = device_of(verbs->context);
	int error;

	device_lock(device);
	error = srq_modify(srq_of(verbs), attr, mask);
	device_unlock(device);
	return verb_result(error);
}

int verb_query_srq(struct ibv_srq *verbs, struct ibv_srq_attr *attr)
{
	struct device *device = device_of(verbs->context);

	device_lock(device);
	srq_query(srq_of(verbs), attr);
	device_unlock(device);
	return 0;
}

int verb_get_srq_num(struct ibv_srq *verbs, uint32_t *number)
{
	if (!srq_of(verbs)->domain)
		return verb_result(device_refuse(
			device_of(verbs->context), EOPNOTSUPP,
			FAULT_IN("numbers for SRQs other than IBV_SRQT_XRC", UNSUPPORTED, 0, 0)));
	*number = srq_of(verbs)->entry.id;
	return 0;
}

int verb_post_srq_recv(struct ibv_srq *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct device *device = device_of(verbs->context);
	int error;

	device_lock(device);
	error = device_check_post(device);
	if (device->strict)
		strict_check_receives(device, 0, wr);
	while (wr && !error) {
		call_note_request(wr->wr_id);
		error = receive_queue_post(&srq_of(verbs)->rq, 0, wr);
		wr = error ? wr : wr->next;
	}
	device_unlock(device);
	if (error)
		*bad_wr = wr;
	return -error;
}

#include "provider/verbs/qp.h"

#include <errno.h>
#include <stdlib.h>

#include "provider/os/capability.h"
#include "provider/os/clock.h"
#include "provider/verbs/call.h"
#include "provider/verbs/explain/hangs.h"
#include "provider/verbs/path.h"
#include "provider/verbs/pd.h"
#include "provider/verbs/srq.h"

#define KNOWN_ATTRS \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_CREATE_FLAGS | \
	 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
#define CONTROLLED_QKEY BIT(31)

static int release_qp(struct object *object)
{
	struct verbs_qp *qp = container_of(object, struct verbs_qp, object);
	uint32_t qpn = qp_number(qp->qp);
	struct device *device = object->context->device;
	int error = 0;

	/* A NIC would have answered the requests that wait in our socket. */
	if (device->state == DEVICE_WORKING)
		progress_drain(device);
	explainer_note_qp_destroyed(device, qp->qp);
	if (!list_is_linked(&qp->handles))
		error = qp_destroy(qp->qp);
	else if (qp->qp->owner == object)
		qp->qp->owner = &container_of(qp->handles.next, struct verbs_qp, handles)->object;
	if (error)
		return error;
	if (device->faults)
		faults_forget_qp(device, qpn);
	progress_transmit(device);
	list_remove(&qp->handles);
	if (qp->xrcd)
		xrcd_put(qp->xrcd);
	free(qp->batch.drafts);
	return 0;
}

/* Fills in what all kinds of handle have. */
static void finish_handle(struct verbs_qp *qp, struct ibv_context *context, void *qp_context)
{
	struct ibv_qp *verbs = &qp->abi.verbs;

	verbs->context = context;
	verbs->qp_context = qp_context;
	verbs->handle = verbs->qp_num = qp_number(qp->qp);
	verbs->state = qp_state(qp->qp);
	verbs->qp_type = qp->qp->type;
	pthread_mutex_init(&verbs->mutex, NULL);
	pthread_cond_init(&verbs->cond, NULL);
	qp->cap = qp->qp->attr.cap;
	list_init(&qp->handles);
	if (device_of(context)->strict)
		strict_add_qp(&qp->strict);
	if (qp->xrcd)
		xrcd_hold(qp->xrcd);
}

static int create_in_pd(struct verbs_qp *qp, struct ibv_context *context,
			const struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *verbs = &qp->abi.verbs;
	struct engine *engine = &device_of(context)->engine;
	bool receives = attr->qp_type != IBV_QPT_XRC_SEND;

	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd)
		return engine_refuse(engine, 0, EINVAL, FAULT_IN("pd", NULL_ARGUMENT, 0, 0));
	verbs->pd = attr->pd;
	verbs->send_cq = attr->send_cq;
	verbs->recv_cq = receives ? attr->recv_cq : NULL;
	verbs->srq = receives ? attr->srq : NULL;
	if (verbs->pd->context != context ||
	    (verbs->send_cq && verbs->send_cq->context != context) ||
	    (verbs->recv_cq && verbs->recv_cq->context != context) ||
	    (verbs->srq && verbs->srq->context != context))
		return engine_refuse(engine, 0, EINVAL, FAULT(OTHER_CONTEXT, 0, 0));
	return qp_create(pd_of(attr->pd),
			 &(struct qp_config){ .type = attr->qp_type,
					      .send_cq = cq_of(verbs->send_cq),
					      .receive_cq = cq_of(verbs->recv_cq),
					      .srq = srq_of(verbs->srq),
					      .cap = attr->cap,
					      .signals_all = attr->sq_sig_all,
					      .owner = &qp->object },
			 &qp->qp);
}

static int create(struct verbs_qp *qp, struct ibv_context *context,
		  struct ibv_qp_init_attr_ex *attr)
{
	struct device *device = device_of(context);
	bool is_extended = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	int error = device_check(device);

	if (!error)
		error = check_flags(&device->engine, "comp_mask", attr->comp_mask, KNOWN_ATTRS);
	if (!error && attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS)
		error = check_flags(&device->engine, "create_flags", attr->create_flags, 0);
	if (!error && is_extended)
		error = check_flags(&device->engine, "send_ops_flags", attr->send_ops_flags,
				    qp_ex_operations(attr->qp_type));
	if (error)
		return error;
	if (attr->qp_type == IBV_QPT_XRC_RECV && attr->comp_mask & IBV_QP_INIT_ATTR_XRCD)
		qp->xrcd = attr->xrcd;
	if (qp->xrcd && qp->xrcd->context != context)
		return engine_refuse(&device->engine, 0, EINVAL, FAULT(OTHER_CONTEXT, 0, 0));
	error = qp->xrcd ? qp_create_xrc_target(domain_of(qp->xrcd), &qp->object, &qp->qp)
			 : create_in_pd(qp, context, attr);
	if (error)
		return error;
	/* The slot's next holder goes on from here, so late packets find no QP of its own. */
	device->slot->next_qp = device->engine.qps.cursor;
	if (device->faults)
		faults_note_qp(device, qp->qp);
	finish_handle(qp, context, attr->qp_context);
	attr->cap = qp->cap;
	if (is_extended)
		qp_ex_init(&qp->abi, &qp->batch);
	return 0;
}

struct ibv_qp *verb_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct verbs_qp *qp = object_begin(context, sizeof(*qp));

	return qp ? object_finish(context, qp, &qp->object, release_qp, create(qp, context, attr))
		  : NULL;
}

struct ibv_qp *verb_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = {
		attr->qp_context, attr->send_cq,    attr->recv_cq,	 attr->srq, attr->cap,
		attr->qp_type,	  attr->sq_sig_all, IBV_QP_INIT_ATTR_PD, pd
	};
	struct ibv_qp *qp = verb_create_qp_ex(pd->context, &extended);

	attr->cap = extended.cap;
	return qp;
}

static int open_handle(struct verbs_qp *qp, struct ibv_context *context,
		       const struct ibv_qp_open_attr *attr)
{
	const uint32_t needed =
		IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
	struct engine *engine = &device_of(context)->engine;

	if ((attr->comp_mask & ~IBV_QP_OPEN_ATTR_CONTEXT) != needed || !attr->xrcd)
		return engine_refuse(engine, 0, EINVAL, FAULT(WRONG_MASK, attr->comp_mask, needed));
	if (attr->xrcd->context != context)
		return engine_refuse(engine, 0, EINVAL, FAULT(OTHER_CONTEXT, 0, 0));
	qp->qp = qp_find(engine, attr->qp_num);
	if (!qp->qp || qp->qp->type != attr->qp_type || qp->qp->domain != domain_of(attr->xrcd))
		return engine_refuse(engine, 0, EINVAL,
				     FAULT(NO_SUCH_TARGET, attr->qp_num, attr->qp_type));
	qp->xrcd = attr->xrcd;
	finish_handle(qp, context,
		      attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT ? attr->qp_context : NULL);
	list_append(&container_of(qp->qp->owner, struct verbs_qp, object)->handles, &qp->handles);
	return 0;
}

struct ibv_qp *verb_open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	struct verbs_qp *qp = object_begin(context, sizeof(*qp));

	return qp ? object_finish(context, qp, &qp->object, release_qp,
				  open_handle(qp, context, attr))
		  : NULL;
}

int verb_destroy_qp(struct ibv_qp *verbs)
{
	struct verbs_qp *qp = container_of(verbs, struct verbs_qp, abi.verbs);
	int error = object_release(&qp->object);

	if (error)
		return error;
	await_acknowledgements(device_of(verbs->context), &verbs->mutex, &verbs->cond,
			       &verbs->events_completed, qp->object.async_events,
			       "ibv_ack_async_event");
	free(qp);
	return 0;
}

/* Without the lock. What Linux checks before it hands the call to a driver, in its order. */
static int check_with_host(struct device *device, struct qp *qp, const struct ibv_qp_attr *attr,
			   int mask)
{
	int error;

	if (mask & IBV_QP_QKEY && attr->qkey & CONTROLLED_QKEY &&
	    !capability_is_held(0, CAP_NET_RAW)) {
		device_lock(device);
		error = qp_refuse(qp, EPERM, FAULT(CONTROLLED_QKEY, attr->qkey, 0));
		device_unlock(device);
		return error;
	}
	if (mask & IBV_QP_AV && qp->service != SERVICE_UD)
		return path_check(device, qp_number(qp), &attr->ah_attr);
	return 0;
}

int verb_modify_qp(struct ibv_qp *verbs, struct ibv_qp_attr *attr, int mask)
{
	struct device *device = device_of(verbs->context);
	bool ends_work = mask & IBV_QP_STATE &&
			 (attr->qp_state == IBV_QPS_ERR || attr->qp_state == IBV_QPS_RESET);
	int error = check_with_host(device, qp_of(verbs), attr, mask);

	if (error)
		return verb_result(error);
	device_lock(device);
	/* A NIC would have seen the ACKs that wait in our socket, and not flush their requests. */
	if (ends_work)
		progress_drain(device);
	else
		error = device_check(device);
	if (!error)
		error = qp_modify(qp_of(verbs), attr, mask);
	progress_transmit(device);
	device_unlock(device);
	return verb_result(error);
}

int verb_query_qp(struct ibv_qp *verbs, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init_attr)
{
	struct device *device = device_of(verbs->context);

	device_lock(device);
	qp_query(qp_of(verbs), attr);
	device_unlock(device);
	*init_attr = (struct ibv_qp_init_attr){ .qp_context = verbs->qp_context,
						.send_cq = verbs->send_cq,
						.recv_cq = verbs->recv_cq,
						.srq = verbs->srq,
						.cap = attr->cap,
						.qp_type = verbs->qp_type,
						.sq_sig_all = qp_of(verbs)->signals_all };
	return 0;
}

int qp_begin_posting(struct device *device, const struct qp *qp)
{
	/* What is flushed at the post needs a fresh timestamp. Other posts are spared the clock. */
	if (qp_state(qp) >= IBV_QPS_SQE)
		device->engine.now = clock_now();
	return device_check_post(device);
}

int verb_post_send(struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct device *device = device_of(verbs->context);
	int error;

	device_lock(device);
	error = qp_begin_posting(device, qp_of(verbs));
	if (device->strict)
		strict_check_sends(device, qp_of(verbs), wr);
	while (wr && !error) {
		call_note_request(wr->wr_id);
		error = qp_post(device, qp_of(verbs), wr);
		wr = error ? wr : wr->next;
	}
	progress_posted(device, qp_of(verbs));
	device_unlock(device);
	if (error)
		*bad_wr = wr;
	return -error;
}

int verb_post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct device *device = device_of(verbs->context);
	int error;

	device_lock(device);
	error = qp_begin_posting(device, qp_of(verbs));
	if (device->strict)
		strict_check_receives(device, verbs->qp_num, wr);
	while (wr && !error) {
		call_note_request(wr->wr_id);
		error = qp_post_receive(qp_of(verbs), wr);
		wr = error ? wr : wr->next;
	}
	device_unlock(device);
	if (error)
		*bad_wr = wr;
	return -error;
}

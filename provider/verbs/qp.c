#include "provider/verbs/qp.h"

#include <errno.h>
#include <stdlib.h>

#include "provider/verbs/cq.h"
#include "provider/verbs/memory.h"

static int release_qp(struct object *object)
{
	struct device *device = object->context->device;
	int error = qp_destroy(container_of(object, struct verbs_qp, object)->qp);

	progress_transmit(device);
	return error;
}

static void fill_in(struct ibv_qp *verbs, struct ibv_pd *pd, const struct ibv_qp_init_attr *attr,
		    uint32_t qpn)
{
	*verbs = (struct ibv_qp){ .context = pd->context,
				  .qp_context = attr->qp_context,
				  .pd = pd,
				  .send_cq = attr->send_cq,
				  .recv_cq = attr->recv_cq,
				  .handle = qpn,
				  .qp_num = qpn,
				  .state = IBV_QPS_RESET,
				  .qp_type = attr->qp_type };
	pthread_mutex_init(&verbs->mutex, NULL);
	pthread_cond_init(&verbs->cond, NULL);
}

static int create(struct verbs_qp *qp, struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct device *device = device_of(pd->context);
	struct qp_config config = { .type = attr->qp_type,
				    .send_cq = cq_of(attr->send_cq),
				    .receive_cq = cq_of(attr->recv_cq),
				    .cap = attr->cap,
				    .signals_all = attr->sq_sig_all,
				    .owner = &qp->object };
	int error;

	if ((attr->send_cq && attr->send_cq->context != pd->context) ||
	    (attr->recv_cq && attr->recv_cq->context != pd->context))
		return engine_refuse(&device->engine, 0, EINVAL, FAULT(OTHER_CONTEXT, 0, 0));
	error = qp_create(pd_of(pd), &config, &qp->qp);
	if (error)
		return error;
	/* The slot's next holder goes on from here, so late packets find no QP of its own. */
	device->slot->next_qp = device->engine.qps.cursor;
	attr->cap = qp->qp->attr.cap;
	fill_in(&qp->abi.verbs, pd, attr, qp_number(qp->qp));
	return 0;
}

struct ibv_qp *verb_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct verbs_qp *qp = object_begin(pd->context, sizeof(*qp));

	return qp ? object_finish(pd->context, qp, &qp->object, release_qp, create(qp, pd, attr))
		  : NULL;
}

int verb_destroy_qp(struct ibv_qp *verbs)
{
	struct verbs_qp *qp = container_of(verbs, struct verbs_qp, abi.verbs);
	int error = object_release(&qp->object);

	if (error)
		return error;
	events_await(&verbs->mutex, &verbs->cond, &verbs->events_completed,
		     qp->object.async_events);
	free(qp);
	return 0;
}

int verb_modify_qp(struct ibv_qp *verbs, struct ibv_qp_attr *attr, int mask)
{
	struct device *device = device_of(verbs->context);
	bool ends_work = mask & IBV_QP_STATE &&
			 (attr->qp_state == IBV_QPS_ERR || attr->qp_state == IBV_QPS_RESET);
	int error = 0;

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
						.cap = attr->cap,
						.qp_type = verbs->qp_type,
						.sq_sig_all = qp_of(verbs)->signals_all };
	return 0;
}

/* After a failure, requests are taken and flushed. A forked child's are refused. */
static int check_post(struct device *device)
{
	return device->state == DEVICE_INHERITED ? device_check(device) : 0;
}

int verb_post_send(struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct device *device = device_of(verbs->context);
	int error;

	device_lock(device);
	error = check_post(device);
	while (wr && !error && !(error = qp_post_send(qp_of(verbs), wr)))
		wr = wr->next;
	progress_transmit(device);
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
	error = check_post(device);
	while (wr && !error && !(error = qp_post_receive(qp_of(verbs), wr)))
		wr = wr->next;
	device_unlock(device);
	if (error)
		*bad_wr = wr;
	return -error;
}

/* QPs, regions and windows. */
#include <errno.h>

#include "tools/conform/driver/driver.h"
#include "transport/wire/packet.h"

#define REMOTE_RIGHTS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define MAX_INLINE 64

enum {
	TO_INIT = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
	TO_RTR = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
};

/* The attributes that each step up needs. */
static const struct {
	enum ibv_qp_type type;
	int masks[IBV_QPS_RTS + 1];
} services[] = {
	[SERVICE_RC] = { IBV_QPT_RC,
			 { 0, TO_INIT | IBV_QP_ACCESS_FLAGS,
			   TO_RTR | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
			   IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				   IBV_QP_MAX_QP_RD_ATOMIC } },
	[SERVICE_UC] = { IBV_QPT_UC, { 0, TO_INIT | IBV_QP_ACCESS_FLAGS, TO_RTR, IBV_QP_SQ_PSN } },
	[SERVICE_UD] = { IBV_QPT_UD, { 0, TO_INIT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN } },
};

static int failure(void)
{
	return errno ? -errno : -EIO;
}

static int move(struct driver *driver, struct ibv_qp *qp, const struct step *setup,
		enum ibv_qp_state state)
{
	enum service service = step_get(setup, FIELD_TYPE);
	unsigned int rights = service == SERVICE_RC ? REMOTE_RIGHTS : IBV_ACCESS_REMOTE_WRITE;
	struct ibv_qp_attr attr = {
		.qp_state = state,
		.path_mtu = mtu_code(step_get(setup, FIELD_MTU)),
		.qkey = step_get(setup, FIELD_QKEY),
		.rq_psn = step_get(setup, FIELD_RQ_PSN),
		.sq_psn = step_get(setup, FIELD_SQ_PSN),
		.dest_qp_num = step_get(setup, FIELD_QPN),
		.qp_access_flags = rights & ~step_get(setup, FIELD_DENY),
		.ah_attr = driver->path,
		.en_sqd_async_notify = 1,
		.max_rd_atomic = step_get(setup, FIELD_READS),
		.max_dest_rd_atomic = step_get(setup, FIELD_READS),
		.min_rnr_timer = step_get(setup, FIELD_TIMER),
		.port_num = driver->path.port_num,
		.timeout = step_get(setup, FIELD_TIMEOUT),
		.retry_cnt = step_get(setup, FIELD_RETRY),
		.rnr_retry = step_get(setup, FIELD_RNR_RETRY),
	};
	int mask = IBV_QP_STATE;

	if (state <= IBV_QPS_RTS && state == qp->state + 1)
		mask |= services[service].masks[state];
	if (state == IBV_QPS_SQD && qp->state == IBV_QPS_RTS)
		mask |= IBV_QP_EN_SQD_ASYNC_NOTIFY;
	return -ibv_modify_qp(qp, &attr, mask);
}

static int start_qp(struct driver *driver, const struct step *setup, struct ibv_qp **qp)
{
	enum service service = step_get(setup, FIELD_TYPE);
	struct ibv_qp_init_attr attr = {
		.send_cq = driver->made.cq,
		.recv_cq = driver->made.cq,
		.srq = step_get(setup, FIELD_SRQ) ? driver->made.srq : NULL,
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, MAX_SGES, MAX_SGES, MAX_INLINE },
	};
	int error = 0;

	if (service >= ARRAY_SIZE(services))
		return -EINVAL;
	attr.qp_type = services[service].type;
	*qp = ibv_create_qp(driver->pd, &attr);
	if (!*qp)
		return failure();
	for (unsigned int state = IBV_QPS_INIT; !error && state <= step_get(setup, FIELD_STATE);
	     state++)
		error = move(driver, *qp, setup, state);
	return error;
}

static int make_companions(struct driver *driver, const struct step *step)
{
	struct ibv_srq_init_attr srq = { .attr = { QUEUE_DEPTH, MAX_SGES } };
	struct objects *made = &driver->made;

	made->cq = ibv_create_cq(driver->context, 4 * QUEUE_DEPTH, NULL, NULL, 0);
	if (!made->cq)
		return failure();
	if (step_get(step, FIELD_TYPE) == SERVICE_UD) {
		made->ah = ibv_create_ah(driver->pd, &driver->path);
		if (!made->ah)
			return failure();
	}
	if (!step_get(step, FIELD_SRQ))
		return 0;
	made->srq = ibv_create_srq(driver->pd, &srq);
	return made->srq ? 0 : failure();
}

int make_qp(struct driver *driver, const struct step *step, struct step *reply)
{
	struct step marker = { VERB_QP }, whole = { VERB_REGION };
	struct objects *made = &driver->made;
	int error;

	destroy_objects(driver);
	for (unsigned int i = 0; i < BUFFER_LENGTH; i++)
		driver->buffer[i] = device_pattern(i);
	made->setup = *step;
	step_set(&marker, FIELD_QPN, step_get(step, FIELD_MARKER));
	error = make_companions(driver, step);
	if (!error)
		error = make_region(driver, &whole, reply);
	if (!error)
		error = start_qp(driver, &marker, &made->marker);
	if (!error)
		error = start_qp(driver, step, &made->qp);
	if (error) {
		destroy_objects(driver);
		return error;
	}
	step_set(reply, FIELD_QPN, made->qp->qp_num);
	step_set(reply, FIELD_MARKER, made->marker->qp_num);
	step_set(reply, FIELD_ADDR, (uintptr_t)driver->buffer);
	return 0;
}

int modify_qp(struct driver *driver, const struct step *step, struct step *reply)
{
	return move(driver, driver->made.qp, &driver->made.setup, step_get(step, FIELD_STATE));
}

static bool has_windows(struct ibv_context *context)
{
	struct ibv_device_attr attr;

	return !ibv_query_device(context, &attr) && attr.max_mw;
}

int make_region(struct driver *driver, const struct step *step, struct step *reply)
{
	struct objects *made = &driver->made;
	uint64_t at = step_get(step, FIELD_AT);
	unsigned int rights = REMOTE_RIGHTS | IBV_ACCESS_LOCAL_WRITE |
			      (has_windows(driver->context) ? IBV_ACCESS_MW_BIND : 0);
	struct ibv_mr *region;

	if (made->region_count == MAX_REGIONS)
		return -ENOSPC;
	region = ibv_reg_mr(step_get(step, FIELD_FOREIGN) ? driver->foreign_pd : driver->pd,
			    driver->buffer + at, step_get_or(step, FIELD_LEN, BUFFER_LENGTH - at),
			    rights & ~step_get(step, FIELD_DENY));
	if (!region)
		return failure();
	made->regions[made->region_count++] = region;
	made->lkey = region->lkey;
	made->rkey = region->rkey;
	step_set(reply, FIELD_RKEY, made->rkey);
	return 0;
}

/* Its keys stay the newest, so that a script can try them. */
int drop_region(struct driver *driver, const struct step *step, struct step *reply)
{
	struct objects *made = &driver->made;
	int error =
		made->region_count ? ibv_dereg_mr(made->regions[made->region_count - 1]) : ENOENT;

	made->region_count -= !error;
	return -error;
}

int bind_window(struct driver *driver, const struct step *step, struct step *reply)
{
	struct objects *made = &driver->made;
	struct ibv_send_wr *bad, request = { .wr_id = step_get(step, FIELD_ID),
					     .opcode = IBV_WR_BIND_MW,
					     .send_flags = IBV_SEND_SIGNALED };
	int error;

	if (!has_windows(driver->context))
		return -EOPNOTSUPP;
	if (!made->region_count)
		return -ENOENT;
	if (!made->window)
		made->window = ibv_alloc_mw(driver->pd, IBV_MW_TYPE_2);
	if (!made->window)
		return failure();
	made->rkey = ibv_inc_rkey(made->window->rkey);
	request.bind_mw.mw = made->window;
	request.bind_mw.rkey = made->rkey;
	request.bind_mw.bind_info =
		(struct ibv_mw_bind_info){ made->regions[made->region_count - 1],
					   (uintptr_t)driver->buffer + step_get(step, FIELD_AT),
					   step_get(step, FIELD_LEN),
					   REMOTE_RIGHTS & ~step_get(step, FIELD_DENY) };
	step_set(reply, FIELD_RKEY, made->rkey);
	error = ibv_post_send(made->qp, &request, &bad);
	/* Not before: the post names the window by its old key. */
	if (!error)
		made->window->rkey = made->rkey;
	return -error;
}

void destroy_objects(struct driver *driver)
{
	struct objects *made = &driver->made;
	struct ibv_async_event event;

	if (made->window)
		ibv_dealloc_mw(made->window);
	if (made->qp)
		ibv_destroy_qp(made->qp);
	if (made->marker)
		ibv_destroy_qp(made->marker);
	if (made->srq)
		ibv_destroy_srq(made->srq);
	if (made->ah)
		ibv_destroy_ah(made->ah);
	if (made->cq)
		ibv_destroy_cq(made->cq);
	while (made->region_count)
		ibv_dereg_mr(made->regions[--made->region_count]);
	while (!ibv_get_async_event(driver->context, &event))
		ibv_ack_async_event(&event);
	*made = (struct objects){ 0 };
}

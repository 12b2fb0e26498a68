/* The SQD state: what has begun ends, and the rest waits. */
#include "tests/verbs/fixture/work.h"

static int move(const struct endpoint *endpoint, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = attr_for(endpoint, state);

	attr.en_sqd_async_notify = 1;
	return ibv_modify_qp(endpoint->qp, &attr, IBV_QP_STATE | mask);
}

static const struct {
	const char *name;
	enum ibv_qp_type type;
} types[] = { { "rc", IBV_QPT_RC }, { "uc", IBV_QPT_UC }, { "ud", IBV_QPT_UD } };

CASES(sends_wait_and_receives_go_on, types)
{
	struct shape shape = shape_of(row->type);
	struct endpoint *from = pair_open(&shape), *to = from->peer;
	uint64_t receive = receive_anything(to), send;

	CHECK_EQUAL(move(from, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	EXPECT_EVENT(IBV_EVENT_SQ_DRAINED, from->qp);
	send = post_simple(from, IBV_WR_SEND, SMALL);
	send_to_peer(to);
	settle();
	CHECK(is_empty(from->send_cq) && is_empty(to->recv_cq));
	CHECK_EQUAL(move(from, IBV_QPS_RTS, 0), 0);
	EXPECT_SEND(from, send, IBV_WC_SUCCESS);
	EXPECT_RECEIVE(to, receive, IBV_WC_SUCCESS);
}

CASE(event_waits_for_a_send_that_has_begun)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	uint64_t send = post_simple(from, IBV_WR_SEND, SMALL);

	settle();
	CHECK_EQUAL(move(from, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	CHECK(query(from).sq_draining && !has_event());
	CHECK_EQUAL(move(from, IBV_QPS_SQD, IBV_QP_TIMEOUT), EINVAL);
	receive_anything(to);
	EXPECT_EVENT(IBV_EVENT_SQ_DRAINED, from->qp);
	EXPECT_SEND(from, send, IBV_WC_SUCCESS);
	CHECK(!query(from).sq_draining && state_of(from) == IBV_QPS_SQD);
}

CASE(drained_qp_takes_new_attributes)
{
	struct endpoint *from = pair_open(&rc_shape);

	from->shape.attr.rnr_retry = 0;
	CHECK_EQUAL(move(from, IBV_QPS_RTS, IBV_QP_RNR_RETRY), EINVAL);
	CHECK_EQUAL(move(from, IBV_QPS_SQD, 0), 0);
	CHECK_EQUAL(move(from, IBV_QPS_SQD, IBV_QP_RNR_RETRY | IBV_QP_AV), 0);
	CHECK_EQUAL(move(from, IBV_QPS_RTS, 0), 0);
	CHECK(!has_event());
	PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_RNR_RETRY_EXC_ERR);
}

CASE(error_flushes_what_waits)
{
	struct endpoint *from = pair_open(&rc_shape);
	uint64_t write;

	CHECK_EQUAL(move(from, IBV_QPS_SQD, 0), 0);
	write = post_simple(from, IBV_WR_RDMA_WRITE, SMALL);
	bring_to(from, IBV_QPS_ERR);
	EXPECT_SEND(from, write, IBV_WC_WR_FLUSH_ERR);
	CHECK(is_untouched(from->peer, 0));
}

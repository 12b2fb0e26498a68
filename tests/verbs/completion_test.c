/* Completion queues: flushing, purging, sharing and overrun. */
#include "tests/verbs/fixture/work.h"

static struct request unsignalled(struct request request)
{
	request.wr.send_flags &= ~IBV_SEND_SIGNALED;
	return request;
}

static const struct {
	const char *name;
	bool is_local;
	enum ibv_wc_status status;
} failures[] = { { "local", true, IBV_WC_LOC_PROT_ERR },
		 { "remote", false, IBV_WC_REM_ACCESS_ERR } };

CASES(unsignalled_failure_completes_in_order_and_flushes_the_rest, failures)
{
	struct endpoint *from = pair_open(&rc_shape);
	uint64_t receive = receive_anything(from), send = from->next_send_id;
	struct request requests[5];
	int error;

	receive_anything(from);
	requests[0] = request_for(from, IBV_WR_RDMA_WRITE, 10);
	requests[1] = unsignalled(request_for(from, IBV_WR_RDMA_WRITE, 20));
	requests[2] = unsignalled(request_for(from, IBV_WR_RDMA_WRITE, 30));
	requests[3] = unsignalled(request_for(from, IBV_WR_RDMA_WRITE, 40));
	requests[4] = request_for(from, IBV_WR_RDMA_READ, 50);
	if (row->is_local)
		requests[2].sge.lkey = ~from->mr->lkey;
	else
		aim(&requests[2], from->remote.address, ~from->remote.rkey);
	CHECK_EQUAL(post_list(from, requests, 5, &error), 5);
	EXPECT_SEND(from, send, IBV_WC_SUCCESS);
	EXPECT_SEND(from, send + 2, row->status);
	EXPECT_SEND(from, send + 3, IBV_WC_WR_FLUSH_ERR);
	EXPECT_SEND(from, send + 4, IBV_WC_WR_FLUSH_ERR);
	EXPECT_RECEIVE(from, receive, IBV_WC_WR_FLUSH_ERR);
	EXPECT_RECEIVE(from, receive + 1, IBV_WC_WR_FLUSH_ERR);
	CHECK(is_empty(from->send_cq) && is_empty(from->recv_cq));
	CHECK(got_exactly(from->peer, 20));
}

static struct endpoint *open_on(struct ibv_cq *cq)
{
	struct shape shape = rc_shape;

	shape.init.send_cq = cq;
	shape.init.recv_cq = cq;
	return unequal_pair_open(&shape, &rc_shape);
}

CASE(failure_comes_before_the_flush_of_the_other_queue)
{
	struct endpoint *from = open_on(make_cq(nic()->context, 8, NULL));
	struct request request = request_for(from, IBV_WR_SEND, SMALL);
	uint64_t receive = receive_anything(from);

	request.sge.lkey = ~request.sge.lkey;
	PERFORM(from, request, IBV_WC_LOC_PROT_ERR);
	EXPECT_RECEIVE(from, receive, IBV_WC_WR_FLUSH_ERR);
}

CASE(move_to_err_flushes_both_queues_in_order)
{
	struct endpoint *from = pair_open(&rc_shape);
	uint64_t send = from->next_send_id, receive = from->next_receive_id;

	for (int i = 0; i < 10; i++) {
		struct request request = request_for(from, IBV_WR_SEND, SMALL);

		post(from, i % 2 ? request : unsignalled(request));
		receive_anything(from);
	}
	bring_to(from, IBV_QPS_ERR);
	for (int i = 0; i < 10; i++) {
		EXPECT_SEND(from, send + i, IBV_WC_WR_FLUSH_ERR);
		EXPECT_RECEIVE(from, receive + i, IBV_WC_WR_FLUSH_ERR);
	}
	CHECK(is_empty(from->send_cq) && is_empty(from->recv_cq));
	CHECK(!has_event());
}

static uint64_t complete_a_write(struct endpoint *from)
{
	uint64_t id = post_simple(from, IBV_WR_RDMA_WRITE, SMALL);

	settle();
	return id;
}

static const struct {
	const char *name;
	bool destroys;
} endings[] = { { "reset", false }, { "destroy", true } };

CASES(qp_leaves_nothing_in_a_shared_cq_after, endings)
{
	struct ibv_cq *cq = make_cq(nic()->context, 8, NULL);
	struct endpoint *leaving = open_on(cq), *staying = open_on(cq);
	uint64_t first = complete_a_write(staying);

	complete_a_write(leaving);
	complete_a_write(staying);
	complete_a_write(leaving);
	post_simple(leaving, IBV_WR_SEND, SMALL);
	receive_anything(leaving);
	CHECK_EQUAL(row->destroys ? destroy(leaving->qp) : try_move(leaving, IBV_QPS_RESET), 0);
	settle();
	EXPECT_SEND(staying, first, IBV_WC_SUCCESS);
	EXPECT_SEND(staying, first + 1, IBV_WC_SUCCESS);
	CHECK(is_empty(cq));
}

CASE(poll_returns_as_many_as_asked_or_as_there_are)
{
	struct endpoint *from = pair_open(&rc_shape);
	uint64_t first = from->next_send_id;
	struct ibv_wc wcs[8];

	for (int i = 0; i < 5; i++)
		post_simple(from, IBV_WR_RDMA_WRITE, SMALL);
	settle();
	CHECK_EQUAL(ibv_poll_cq(from->send_cq, 0, wcs), 0);
	CHECK_EQUAL(ibv_poll_cq(from->send_cq, 2, wcs), 2);
	CHECK_EQUAL(ibv_poll_cq(from->send_cq, 6, wcs + 2), 3);
	for (int i = 0; i < 5; i++)
		CHECK_EQUAL(wcs[i].wr_id, first + i);
}

CASE(cq_holds_its_size_round_after_round)
{
	struct endpoint *from = open_on(make_cq(nic()->context, 3, NULL));

	CHECK_EQUAL(from->send_cq->cqe, 3);
	for (int round = 0; round < 4; round++) {
		uint64_t first = complete_a_write(from);

		complete_a_write(from);
		complete_a_write(from);
		for (int i = 0; i < 3; i++)
			EXPECT_SEND(from, first + i, IBV_WC_SUCCESS);
	}
	CHECK(!has_event());
}

CASE(overrun_ends_the_cq_and_each_qp_that_completes_into_it)
{
	struct ibv_cq *cq = make_cq(nic()->context, 3, NULL);
	struct endpoint *first = open_on(cq), *second = open_on(cq);
	struct ibv_wc wc;

	for (int i = 0; i < 4; i++)
		post_simple(first, IBV_WR_RDMA_WRITE, SMALL);
	EXPECT_EVENT(IBV_EVENT_CQ_ERR, cq);
	EXPECT_EVENT(IBV_EVENT_QP_FATAL, first->qp);
	CHECK_EQUAL(state_of(first), IBV_QPS_ERR);
	CHECK(ibv_poll_cq(cq, 1, &wc) < 0);

	post_simple(second, IBV_WR_RDMA_WRITE, SMALL);
	EXPECT_EVENT(IBV_EVENT_QP_FATAL, second->qp);
	CHECK_EQUAL(state_of(second), IBV_QPS_ERR);
	CHECK(ibv_poll_cq(cq, 1, &wc) < 0);
	settle();
	CHECK(!has_event());
}

CASE(flush_can_overrun_a_cq)
{
	struct endpoint *endpoint = open_on(make_cq(nic()->context, 3, NULL));

	for (int i = 0; i < 8; i++)
		receive_anything(endpoint);
	bring_to(endpoint, IBV_QPS_ERR);
	EXPECT_EVENT(IBV_EVENT_CQ_ERR, endpoint->recv_cq);
}

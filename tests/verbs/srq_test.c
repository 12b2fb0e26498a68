/* Shared receive queues. */
#include "tests/verbs/fixture/work.h"

enum {
	DEPTH = 4,
	ROOM = 100
};

DESTRUCTOR(destroy_srq)

static struct ibv_srq *make_srq(struct ibv_pd *pd)
{
	struct ibv_srq_init_attr init = { .attr = { DEPTH, 1 } };

	return own(ibv_create_srq(pd, &init), call_destroy_srq);
}

/* Returns the sender. Its peer is on the SRQ. */
static struct endpoint *pair_on(struct ibv_srq *srq, enum ibv_qp_type type)
{
	struct shape plain = shape_of(type), sharing = plain;

	sharing.init.srq = srq;
	sharing.pd = srq->pd;
	return unequal_pair_open(&plain, &sharing);
}

static struct endpoint *usual_pair(void)
{
	return pair_on(make_srq(make_pd(nic()->context)), IBV_QPT_RC);
}

static uint64_t offer(struct endpoint *to)
{
	return receive_shared(to->qp->srq, to, sge_in(to, 0, ROOM));
}

static void deliver(struct endpoint *from, uint64_t receive)
{
	PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_SUCCESS);
	EXPECT_RECEIVE(from->peer, receive, IBV_WC_SUCCESS);
}

static int try_offer(struct ibv_srq *srq, int sge_count)
{
	struct ibv_sge sges[2] = { 0 };
	struct ibv_recv_wr wr = { .sg_list = sges, .num_sge = sge_count }, *refused = NULL;
	int error = ibv_post_srq_recv(srq, &wr, &refused);

	CHECK(!error || refused == &wr);
	return error;
}

static int modify(struct ibv_srq *srq, int mask, uint32_t value)
{
	return ibv_modify_srq(srq, &(struct ibv_srq_attr){ value, 0, value }, mask);
}

static struct ibv_srq_attr query_srq(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	CHECK_EQUAL(ibv_query_srq(srq, &attr), 0);
	return attr;
}

static const struct {
	const char *name;
	enum ibv_qp_type type;
	size_t header;
} types[] = { { "rc", IBV_QPT_RC }, { "uc", IBV_QPT_UC }, { "ud", IBV_QPT_UD, GRH_SIZE } };

CASES(qps_take_receives_in_the_order_of_posting, types)
{
	struct ibv_srq *srq = make_srq(make_pd(nic()->context));
	struct endpoint *senders[] = { pair_on(srq, row->type), pair_on(srq, row->type) };
	struct endpoint *to = senders[0]->peer;

	for (size_t i = 0; i < DEPTH; i++)
		receive_shared(srq, to, sge_in(to, i * ROOM, ROOM));
	for (size_t i = 0; i < DEPTH; i++) {
		deliver(senders[i % 2], to->next_receive_id - DEPTH + i);
		CHECK(holds_pattern(to->memory + i * ROOM + row->header, SMALL,
				    senders[i % 2]->card.pattern, 0));
	}
}

CASE(empty_srq_makes_the_sender_wait)
{
	struct endpoint *from = usual_pair();
	uint64_t send = post_simple(from, IBV_WR_SEND, SMALL), receive;

	settle();
	CHECK(is_empty(from->send_cq));
	receive = offer(from->peer);
	EXPECT_SEND(from, send, IBV_WC_SUCCESS);
	EXPECT_RECEIVE(from->peer, receive, IBV_WC_SUCCESS);
}

CASE(limit_fires_once_and_below_it)
{
	struct endpoint *from = usual_pair(), *to = from->peer;
	struct ibv_srq *srq = to->qp->srq;
	uint64_t first = to->next_receive_id;

	for (int i = 0; i < DEPTH; i++)
		offer(to);
	CHECK_EQUAL(modify(srq, IBV_SRQ_LIMIT, DEPTH + 1), EINVAL);
	CHECK_EQUAL(modify(srq, IBV_SRQ_LIMIT, DEPTH - 1), 0);
	deliver(from, first);
	CHECK(!has_event() && query_srq(srq).srq_limit == DEPTH - 1);
	deliver(from, first + 1);
	EXPECT_EVENT(IBV_EVENT_SRQ_LIMIT_REACHED, srq);
	deliver(from, first + 2);
	CHECK(!has_event() && !query_srq(srq).srq_limit);
}

CASE(failed_qp_says_last_wqe_and_leaves_the_receives)
{
	struct endpoint *from = usual_pair(), *to = from->peer;
	uint64_t receive = offer(to);

	bring_to(to, IBV_QPS_ERR);
	EXPECT_EVENT(IBV_EVENT_QP_LAST_WQE_REACHED, to->qp);
	bring_to(to, IBV_QPS_ERR);
	CHECK(is_empty(to->recv_cq) && !has_event());
	deliver(pair_on(to->qp->srq, IBV_QPT_RC), receive);
}

CASE(resizing_keeps_what_is_posted)
{
	struct endpoint *from = usual_pair(), *to = from->peer;
	struct ibv_srq *srq = to->qp->srq;
	uint64_t first;

	deliver(from, offer(to));
	first = to->next_receive_id;
	for (int i = 0; i < DEPTH; i++)
		offer(to);
	CHECK_EQUAL(try_offer(srq, 1), ENOMEM);
	CHECK_EQUAL(modify(srq, IBV_SRQ_MAX_WR, DEPTH - 1), EINVAL);
	CHECK_EQUAL(modify(srq, IBV_SRQ_MAX_WR, nic()->device.max_srq_wr + 1), EINVAL);
	CHECK_EQUAL(modify(srq, IBV_SRQ_MAX_WR, DEPTH + 1), 0);
	CHECK_EQUAL(query_srq(srq).max_wr, DEPTH + 1);
	offer(to);
	CHECK_EQUAL(try_offer(srq, 1), ENOMEM);
	for (int i = 0; i <= DEPTH; i++)
		deliver(from, first + i);
}

CASE(destroyed_qp_gives_back_the_slots_of_its_completions)
{
	struct endpoint *from = usual_pair(), *to = from->peer;
	struct ibv_srq *srq = to->qp->srq;

	for (int i = 0; i < DEPTH; i++)
		offer(to);
	PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_SUCCESS);
	CHECK_EQUAL(try_offer(srq, 1), ENOMEM);
	CHECK_EQUAL(destroy(to->qp), 0);
	CHECK_EQUAL(try_offer(srq, 1), 0);
}

CASE(lkeys_are_of_the_srqs_pd)
{
	struct shape sharing = rc_shape;
	struct ibv_srq *srq = sharing.init.srq = make_srq(make_pd(nic()->context));
	struct endpoint *from = unequal_pair_open(&rc_shape, &sharing), *to = from->peer;
	struct ibv_sge sge = sge_in(to, 0, ROOM);
	uint64_t receive;

	sge.lkey = make_mr(srq->pd, to->memory, ROOM, ALL_RIGHTS)->lkey;
	deliver(from, receive_shared(srq, to, sge));
	receive = offer(to);
	PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_REM_OP_ERR);
	EXPECT_RECEIVE(to, receive, IBV_WC_LOC_PROT_ERR);
}

CASE(misuse_is_refused)
{
	struct endpoint *to = usual_pair()->peer;
	const struct ibv_device_attr *device = &nic()->device;
	struct ibv_srq_init_attr deep = { .attr = { device->max_srq_wr + 1, 1 } };
	struct ibv_srq_init_attr wide = { .attr = { 1, device->max_srq_sge + 1 } };
	struct ibv_pd *pd = make_pd(nic()->context);

	CHECK_EQUAL(try_receive(to, NULL, 0), EINVAL);
	CHECK_EQUAL(try_offer(to->qp->srq, 2), EINVAL);
	CHECK_EQUAL(destroy(to->qp->srq), EBUSY);
	CHECK_FAILS(ibv_create_srq(pd, &deep), EINVAL);
	CHECK_FAILS(ibv_create_srq(pd, &wide), EINVAL);
	make_srq(pd);
	CHECK_EQUAL(destroy(pd), EBUSY);
}

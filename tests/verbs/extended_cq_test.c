/* Polling by ibv_start_poll, timestamps, and resizing. */
#include <endian.h>
#include <time.h>

#include "tests/verbs/fixture/work.h"

enum {
	SIZE = 4
};

DESTRUCTOR(destroy_cq)

static struct ibv_cq_ex *make_cq_ex(uint32_t flags)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = SIZE,
		.wc_flags = IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
			    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = flags,
	};

	return own(ibv_create_cq_ex(nic()->context, &attr), call_destroy_cq);
}

/* Returns the sender. Once one of its SENDs has completed, the receive is in the CQ. */
static struct endpoint *pair_into(struct ibv_cq_ex *cq)
{
	struct shape shape = rc_shape;

	shape.init.recv_cq = ibv_cq_ex_to_cq(cq);
	return unequal_pair_open(&rc_shape, &shape);
}

static uint64_t add_completion(struct endpoint *from)
{
	uint64_t receive = receive_anything(from->peer);

	PERFORM(from, request_for(from, IBV_WR_SEND_WITH_IMM, SMALL), IBV_WC_SUCCESS);
	return receive;
}

static int start_poll(struct ibv_cq_ex *cq)
{
	return ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 });
}

CASE(readers_give_each_completion)
{
	struct ibv_cq_ex *cq = make_cq_ex(IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	struct endpoint *from = pair_into(cq), *to = from->peer;
	uint64_t first;

	CHECK_EQUAL(start_poll(cq), ENOENT);
	first = add_completion(from);
	receive_anything(to);
	bring_to(to, IBV_QPS_ERR);
	CHECK_EQUAL(start_poll(cq), 0);
	CHECK(cq->wr_id == first && cq->status == IBV_WC_SUCCESS);
	CHECK_EQUAL(ibv_wc_read_opcode(cq), IBV_WC_RECV);
	CHECK_EQUAL(ibv_wc_read_byte_len(cq), SMALL);
	CHECK_EQUAL(ibv_wc_read_qp_num(cq), to->card.qpn);
	CHECK_EQUAL(ibv_wc_read_wc_flags(cq), IBV_WC_WITH_IMM);
	CHECK_EQUAL(be32toh(ibv_wc_read_imm_data(cq)), IMMEDIATE);
	CHECK_EQUAL(ibv_next_poll(cq), 0);
	CHECK(cq->wr_id == first + 1 && cq->status == IBV_WC_WR_FLUSH_ERR);
	CHECK_EQUAL(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	CHECK_EQUAL(start_poll(cq), ENOENT);
}

static uint64_t device_clock(void)
{
	struct ibv_values_ex values = { IBV_VALUES_MASK_RAW_CLOCK };

	CHECK_EQUAL(ibv_query_rt_values_ex(nic()->context, &values), 0);
	return (uint64_t)values.raw_clock.tv_sec * SECOND + (uint64_t)values.raw_clock.tv_nsec;
}

static void expect_stamp_since(struct ibv_cq_ex *cq, uint64_t before)
{
	uint64_t after = device_clock(), stamp, wall;

	CHECK_EQUAL(start_poll(cq), 0);
	stamp = ibv_wc_read_completion_ts(cq);
	wall = ibv_wc_read_completion_wallclock_ns(cq);
	ibv_end_poll(cq);
	CHECK(before <= stamp && stamp <= after);
	CHECK(wall + PATIENCE - (uint64_t)time(NULL) * SECOND < 2 * PATIENCE);
}

CASE(timestamp_is_of_the_completion_and_not_of_the_poll)
{
	struct ibv_cq_ex *cq = make_cq_ex(0);
	struct endpoint *from = pair_into(cq);
	uint64_t before = device_clock();

	add_completion(from);
	expect_stamp_since(cq, before);
}

CASE(flushed_request_is_stamped_when_it_is_flushed)
{
	struct ibv_cq_ex *cq = make_cq_ex(0);
	struct endpoint *to = pair_into(cq)->peer;
	uint64_t before;

	receive_anything(to);
	before = device_clock();
	bring_to(to, IBV_QPS_ERR);
	expect_stamp_since(cq, before);
	before = device_clock();
	receive_anything(to);
	expect_stamp_since(cq, before);
}

CASE(ignored_overrun_loses_the_oldest)
{
	struct endpoint *from = pair_into(make_cq_ex(IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN));
	uint64_t first = add_completion(from);

	for (int i = 0; i < SIZE; i++)
		add_completion(from);
	for (int i = 1; i <= SIZE; i++)
		EXPECT_RECEIVE(from->peer, first + i, IBV_WC_SUCCESS);
	CHECK(!has_event());
}

CASE(resizing_keeps_the_completions_in_order)
{
	struct endpoint *from = pair_into(make_cq_ex(0)), *to = from->peer;
	uint64_t first = add_completion(from);

	/* Full, and wrapped around. */
	add_completion(from);
	EXPECT_RECEIVE(to, first, IBV_WC_SUCCESS);
	for (int i = 1; i < SIZE; i++)
		add_completion(from);
	CHECK_EQUAL(ibv_resize_cq(to->recv_cq, SIZE - 1), EINVAL);
	CHECK_EQUAL(ibv_resize_cq(to->recv_cq, nic()->device.max_cqe + 1), EINVAL);
	CHECK_EQUAL(to->recv_cq->cqe, SIZE);
	CHECK_EQUAL(ibv_resize_cq(to->recv_cq, SIZE + 1), 0);
	CHECK_EQUAL(to->recv_cq->cqe, SIZE + 1);
	add_completion(from);
	for (int i = 1; i <= SIZE + 1; i++)
		EXPECT_RECEIVE(to, first + i, IBV_WC_SUCCESS);
	CHECK_EQUAL(ibv_resize_cq(to->recv_cq, 1), 0);
	send_to_peer(from);
}

CASE(field_that_the_device_lacks_is_refused)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 1, .wc_flags = IBV_WC_EX_WITH_CVLAN };

	CHECK_FAILS(ibv_create_cq_ex(nic()->context, &attr), EOPNOTSUPP);
}

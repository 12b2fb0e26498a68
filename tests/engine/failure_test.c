/* What a responder still sends around the moment when its QP enters ERR. */
#include "tests/engine/peer.h"

enum {
	LONG_READ = 200 /* in packets: more than are sent in parting */
};

static void move_to(enum ibv_qp_state state)
{
	CHECK_EQUAL(qp_modify(bench.qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE),
		    0);
}

static void fail_while_paused(void)
{
	move_to(IBV_QPS_ERR);
	bench.is_paused = false;
	bench.memory_accesses = 0;
}

TEST(a_read_under_way_ends_with_the_move_to_err)
{
	unsigned int accesses;

	bench_start(0);
	INJECT(READ_REQUEST, 0, .dma_length = LONG_READ * MTU);
	INJECT(WRITE_ONLY, LONG_READ, .ack_request = true);
	move_to(IBV_QPS_ERR);
	accesses = bench.memory_accesses;
	CHECK(accesses < LONG_READ);
	CHECK_EQUAL(unseen(), accesses);
	skip_packets(accesses);
	move_to(IBV_QPS_RESET);
	EXPECT_SILENCE();
	CHECK_EQUAL(bench.memory_accesses, accesses);
}

TEST(a_short_read_is_answered_before_the_move_to_err)
{
	bench_start(0);
	INJECT(READ_REQUEST, 0, .dma_length = 1);
	INJECT(WRITE_ONLY, 1, .ack_request = true);
	move_to(IBV_QPS_ERR);
	bench.memory_accesses = 0;
	EXPECT(READ_ONLY, 0);
	EXPECT(ACKNOWLEDGE, 1);
	CHECK_EQUAL(bench.memory_accesses, 0);
}

TEST(what_came_before_an_unanswered_read_is_still_answered)
{
	bench_start(0);
	bench.is_paused = true;
	INJECT(FETCH_ADD, 0, .swap_add = 1);
	INJECT(WRITE_ONLY, 1, .ack_request = true);
	INJECT(READ_REQUEST, 2, .dma_length = 1);
	INJECT(FETCH_ADD, 3, .swap_add = 1);
	INJECT(WRITE_ONLY, 4, .ack_request = true);
	fail_while_paused();
	EXPECT(ATOMIC_ACKNOWLEDGE, 0);
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 1).msn, 2);
	EXPECT_SILENCE();
	CHECK_EQUAL(bench.memory_accesses, 0);
}

TEST(a_duplicate_read_is_not_read_again_in_err)
{
	bench_start(0);
	INJECT(READ_REQUEST, 0, .dma_length = 1);
	EXPECT(READ_ONLY, 0);
	bench.is_paused = true;
	INJECT(READ_REQUEST, 0, .dma_length = 1);
	INJECT(WRITE_ONLY, 1, .ack_request = true);
	fail_while_paused();
	EXPECT(ACKNOWLEDGE, 1);
	EXPECT_SILENCE();
	CHECK_EQUAL(bench.memory_accesses, 0);
}

TEST(a_qp_whose_own_request_fails_sends_no_more_read_data)
{
	bench_start(0);
	post(IBV_WR_SEND, 0);
	EXPECT(SEND_ONLY, 0);
	INJECT(READ_REQUEST, 0, .dma_length = MTU);
	INJECT(ACKNOWLEDGE, 0, .syndrome = AETH_NAK | NAK_REMOTE_OPERATION);
	CHECK_EQUAL(next_status(), IBV_WC_REM_OP_ERR);
	EXPECT_SILENCE();
	CHECK_EQUAL(bench.memory_accesses, 0);
}

TEST(a_bad_request_fails_the_qp_only_after_the_read_before_it)
{
	bench_start(0);
	post_receive(1);
	INJECT(READ_REQUEST, 0, .dma_length = LONG_READ * MTU);
	INJECT(SEND_ONLY, LONG_READ, .payload_length = 2);
	/* Nothing is carried out meanwhile, even with the PSN that is expected. */
	INJECT(WRITE_ONLY, LONG_READ, .dma_length = 8, .payload_length = 8);
	CHECK_EQUAL(qp_state(bench.qp), IBV_QPS_RTS);
	CHECK_EQUAL(bench.cq->count, 0);
	CHECK_EQUAL(unseen(), LONG_READ + 1);
	bench.seen += LONG_READ;
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, LONG_READ).syndrome, AETH_NAK | NAK_INVALID_REQUEST);
	CHECK_EQUAL(next_status(), IBV_WC_LOC_LEN_ERR);
	CHECK_EQUAL(qp_state(bench.qp), IBV_QPS_ERR);
	CHECK_EQUAL(bench.memory_accesses, LONG_READ);
}

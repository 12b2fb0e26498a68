#include "tests/engine/peer.h"

#define TIMEOUT timeout_delay(TIMEOUT_CODE)

static void answer(uint32_t psn, uint8_t syndrome)
{
	INJECT(ACKNOWLEDGE, psn, .syndrome = syndrome);
}

static void respond(uint8_t opcode, uint32_t psn)
{
	INJECT(opcode, psn, .payload_length = MTU);
}

TEST(only_a_last_packet_asks_and_one_ack_answers_all)
{
	bench_start(0);
	post(IBV_WR_RDMA_WRITE_WITH_IMM, 2 * MTU + 1);
	post(IBV_WR_SEND, 0);
	post(IBV_WR_RDMA_READ, MTU);
	CHECK(!EXPECT(WRITE_FIRST, 0).ack_request);
	CHECK(!EXPECT(WRITE_MIDDLE, 1).ack_request);
	CHECK(EXPECT(WRITE_LAST_IMM, 2).ack_request);
	CHECK(EXPECT(SEND_ONLY, 3).ack_request);
	CHECK(EXPECT(READ_REQUEST, 4).ack_request);
	answer(1, ACK);
	CHECK_EQUAL(next_status(), -1);
	respond(READ_ONLY, 4);
	for (int i = 0; i < 3; i++)
		CHECK_EQUAL(next_status(), IBV_WC_SUCCESS);
	pass_time(10 * TIMEOUT);
	EXPECT_SILENCE();
	CHECK_EQUAL(engine_deadline(&bench.engine), NEVER);
}

TEST(no_credit_does_not_stop_a_sender)
{
	bench_start(0);
	for (uint32_t psn = 0; psn < 2; psn++) {
		post(IBV_WR_SEND, 1);
		EXPECT(SEND_ONLY, psn);
		answer(psn, AETH_ACK);
		CHECK_EQUAL(next_status(), IBV_WC_SUCCESS);
	}
}

TEST(a_nak_resends_from_its_psn_once)
{
	bench_start(0);
	post(IBV_WR_SEND, 4 * MTU);
	skip_packets(4);
	answer(2, AETH_NAK | NAK_PSN_SEQUENCE);
	EXPECT(SEND_MIDDLE, 2);
	EXPECT(SEND_LAST, 3);
	answer(2, AETH_NAK | NAK_PSN_SEQUENCE);
	/* A late NAK must not fail what came after it. */
	answer(1, AETH_NAK | NAK_REMOTE_ACCESS);
	EXPECT_SILENCE();
	answer(3, ACK);
	CHECK_EQUAL(next_status(), IBV_WC_SUCCESS);
}

TEST(a_read_resumes_at_the_gap_even_if_the_peer_begins_with_middle)
{
	struct packet request;

	bench_start(0);
	post(IBV_WR_RDMA_READ, 4 * MTU);
	EXPECT(READ_REQUEST, 0);
	respond(READ_FIRST, 0);
	respond(READ_MIDDLE, 2);
	request = EXPECT(READ_REQUEST, 1);
	CHECK(request.address == MTU && request.dma_length == 3 * MTU);
	respond(READ_LAST, 3);
	EXPECT_SILENCE();
	respond(READ_MIDDLE, 1);
	respond(READ_MIDDLE, 2);
	respond(READ_LAST, 3);
	CHECK_EQUAL(next_status(), IBV_WC_SUCCESS);
	CHECK_EQUAL(bench.memory_accesses, 4);
}

TEST(an_ack_cannot_stand_in_for_a_response)
{
	bench_start(0);
	post(IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	post(IBV_WR_SEND, 0);
	skip_packets(2);
	answer(1, ACK);
	CHECK_EQUAL(next_status(), -1);
	EXPECT(FETCH_ADD, 0);
}

TEST(an_rnr_nak_delays_by_its_timer)
{
	bench_start(0);
	post(IBV_WR_SEND, 0);
	for (int i = 0; i < RETRY_COUNT; i++) {
		EXPECT(SEND_ONLY, 0);
		answer(0, AETH_RNR_NAK | 14);
		answer(0, AETH_RNR_NAK | 14);
		pass_time(1280 * MICROSECOND - 1);
		EXPECT_SILENCE();
		pass_time(1);
	}
	EXPECT(SEND_ONLY, 0);
	answer(0, AETH_RNR_NAK | 14);
	CHECK_EQUAL(next_status(), IBV_WC_RNR_RETRY_EXC_ERR);
}

TEST(a_slow_peer_spends_no_retry_but_a_dead_one_does)
{
	bench_start(0);
	post(IBV_WR_SEND, 0);
	EXPECT(SEND_ONLY, 0);
	bench.is_slow = true;
	for (int i = 0; i < 20; i++)
		pass_time(TIMEOUT);
	bench.is_slow = false;
	for (int i = 0; i < RETRY_COUNT; i++) {
		pass_time(TIMEOUT - 1);
		EXPECT_SILENCE();
		pass_time(1);
		EXPECT(SEND_ONLY, 0);
	}
	CHECK_EQUAL(next_status(), -1);
	pass_time(TIMEOUT);
	CHECK_EQUAL(next_status(), IBV_WC_RETRY_EXC_ERR);
}

TEST(a_window_holds_data_back_and_asks_before_it_waits)
{
	bench_start(8 * packet_cost(MTU));
	post(IBV_WR_RDMA_WRITE, 100 * MTU);
	CHECK_EQUAL(unseen(), 8);
	for (int i = 0; i < 7; i++)
		next_packet();
	CHECK(EXPECT(WRITE_MIDDLE, 7).ack_request);
	answer(2, ACK);
	skip_packets(3);
}

TEST(a_window_cuts_a_read_into_pieces)
{
	struct packet request;

	bench_start(4 * packet_cost(MTU));
	post(IBV_WR_RDMA_READ, 5 * MTU);
	CHECK_EQUAL(EXPECT(READ_REQUEST, 0).dma_length, 2 * MTU);
	CHECK_EQUAL(EXPECT(READ_REQUEST, 2).address, 2 * MTU);
	EXPECT_SILENCE();
	for (uint32_t psn = 0; psn < 4; psn++)
		respond(psn % 2 ? READ_LAST : READ_FIRST, psn);
	request = EXPECT(READ_REQUEST, 4);
	CHECK(request.address == 4 * MTU && request.dma_length == MTU);
	CHECK_EQUAL(next_status(), -1);
	respond(READ_ONLY, 4);
	CHECK_EQUAL(next_status(), IBV_WC_SUCCESS);
}

TEST(a_response_that_does_not_suit_fails_the_request)
{
	static const struct {
		enum ibv_wr_opcode request;
		struct packet response;
	} rows[] = {
		{ IBV_WR_RDMA_READ, { READ_ONLY, .payload_length = 12 } },
		{ IBV_WR_RDMA_READ, { READ_FIRST, .payload_length = 8 } },
		{ IBV_WR_RDMA_READ, { ATOMIC_ACKNOWLEDGE } },
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, { READ_ONLY, .payload_length = 8 } },
		{ IBV_WR_SEND, { READ_ONLY, .payload_length = 8 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		bench_start(0);
		post(rows[i].request, 8);
		skip_packets(1);
		inject(rows[i].response);
		CHECK_EQUAL(next_status(), IBV_WC_BAD_RESP_ERR);
		CHECK_EQUAL(bench.words[0], 0);
	}
}

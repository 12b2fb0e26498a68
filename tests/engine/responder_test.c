#include "tests/engine/peer.h"

#define SEQUENCE_NAK (AETH_NAK | NAK_PSN_SEQUENCE)

static void write_nothing(uint32_t psn)
{
	INJECT(WRITE_ONLY, psn, .ack_request = true);
}

TEST(a_burst_gets_one_ack)
{
	bench_start(0);
	write_nothing(0);
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 0).syndrome, ACK);
	for (uint32_t psn = 1; psn <= 16; psn++)
		write_nothing(psn);
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 16).msn, 17);
	INJECT(WRITE_ONLY, 17);
	EXPECT_SILENCE();
}

TEST(the_msn_counts_finished_messages)
{
	bench_start(0);
	post_receive(2 * MTU);
	INJECT(SEND_FIRST, 0, .payload_length = MTU, .ack_request = true);
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 0).msn, 0);
	INJECT(SEND_LAST, 1, .payload_length = 1, .ack_request = true);
	INJECT(READ_REQUEST, 2, .dma_length = 2 * MTU + 1, .ack_request = true);
	write_nothing(5);
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 1).msn, 1);
	CHECK_EQUAL(EXPECT(READ_FIRST, 2).msn, 2);
	EXPECT(READ_MIDDLE, 3);
	CHECK_EQUAL(EXPECT(READ_LAST, 4).msn, 2);
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 5).msn, 3);
	EXPECT_SILENCE();
}

TEST(a_gap_gets_one_nak)
{
	bench_start(0);
	for (uint32_t gap = 0; gap < 2; gap++) {
		for (uint32_t psn = 2; psn < 6; psn++)
			write_nothing(psn);
		CHECK_EQUAL(EXPECT(ACKNOWLEDGE, gap).syndrome, SEQUENCE_NAK);
		EXPECT_SILENCE();
		write_nothing(gap);
		CHECK_EQUAL(EXPECT(ACKNOWLEDGE, gap).syndrome, ACK);
	}
	CHECK_EQUAL(COUNTED(PSN_AHEAD), 8);
}

TEST(a_duplicate_is_acknowledged_but_not_carried_out)
{
	bench_start(0);
	write_nothing(0);
	write_nothing(1);
	EXPECT(ACKNOWLEDGE, 1);
	INJECT(WRITE_ONLY, 0, .dma_length = 8, .payload_length = 8);
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 1).msn, 2);
	CHECK_EQUAL(bench.memory_accesses, 0);
}

TEST(a_duplicate_read_is_read_again)
{
	bench_start(0);
	INJECT(READ_REQUEST, 0, .dma_length = 3 * MTU);
	skip_packets(3);
	bench.words[MTU / sizeof(uint64_t)] = UINT64_MAX;
	INJECT(READ_REQUEST, 1, .address = MTU, .dma_length = 2 * MTU);
	CHECK_EQUAL(EXPECT(READ_FIRST, 1).payload[0], 0xff);
	CHECK_EQUAL(EXPECT(READ_LAST, 2).msn, 1);
	/* This one would run into PSNs that were never the READ's. */
	INJECT(READ_REQUEST, 1, .dma_length = 3 * MTU);
	EXPECT_SILENCE();
}

TEST(a_duplicate_atomic_gets_its_first_result)
{
	bench_start(0);
	for (int round = 0; round < 2; round++)
		for (uint32_t psn = 0; psn < READS; psn++) {
			INJECT(FETCH_ADD, psn, .swap_add = 5);
			CHECK_EQUAL(EXPECT(ATOMIC_ACKNOWLEDGE, psn).original, 5 * psn);
		}
	CHECK_EQUAL(bench.words[0], 5 * READS);
}

TEST(an_rnr_nak_silences_what_follows)
{
	bench_start(0);
	INJECT(SEND_ONLY, 0, .ack_request = true);
	write_nothing(1);
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 0).syndrome, AETH_RNR_NAK | RNR_CODE);
	EXPECT_SILENCE();
	post_receive(0);
	INJECT(SEND_ONLY, 0, .ack_request = true);
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 0).syndrome, ACK);
}

TEST(one_read_too_many_is_refused_after_the_others_are_answered)
{
	bench_start(0);
	for (uint32_t psn = 0; psn <= READS; psn++)
		INJECT(READ_REQUEST, psn, .dma_length = 1);
	for (uint32_t psn = 0; psn < READS; psn++)
		EXPECT(READ_ONLY, psn);
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, READS).syndrome, AETH_NAK | NAK_INVALID_REQUEST);
	CHECK_EQUAL(COUNTED(TOO_MANY_READS), 1);
}

TEST(a_read_whose_region_goes_is_refused)
{
	bench_start(0);
	INJECT(READ_REQUEST, 0, .dma_length = 1);
	region_destroy(bench.region);
	bench.region = NULL;
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 0).syndrome, AETH_NAK | NAK_REMOTE_ACCESS);
	CHECK_EQUAL(bench.memory_accesses, 0);
}

TEST(an_ack_outlasts_a_pause)
{
	bench_start(0);
	bench.is_paused = true;
	write_nothing(0);
	CHECK_EQUAL(engine_transmit(&bench.engine, 0), BACKLOG_PAUSED);
	bench.is_paused = false;
	EXPECT(ACKNOWLEDGE, 0);
	CHECK_EQUAL(engine_transmit(&bench.engine, 0), BACKLOG_NONE);
}

TEST(invalid_requests_get_a_nak)
{
	static const struct {
		enum cause cause;
		struct packet packet; /* with PSN 1 it follows a WRITE FIRST of 3 packets */
	} rows[] = {
		{ CAUSE_UNKNOWN_OPCODE, { 0x15 } },
		{ CAUSE_BAD_SEQUENCE, { SEND_MIDDLE, .payload_length = MTU } },
		{ CAUSE_BAD_SEQUENCE, { SEND_LAST, .psn = 1, .payload_length = 4 } },
		{ CAUSE_BAD_SEQUENCE, { READ_REQUEST, .psn = 1 } },
		{ CAUSE_BAD_PAYLOAD_LENGTH, { SEND_FIRST, .payload_length = MTU - 4 } },
		{ CAUSE_BAD_PAYLOAD_LENGTH, { SEND_ONLY, .payload_length = MTU + 1 } },
		{ CAUSE_BAD_PAYLOAD_LENGTH, { READ_REQUEST, .payload_length = 4 } },
		{ CAUSE_BAD_DMA_LENGTH, { WRITE_ONLY, .dma_length = 4, .payload_length = 8 } },
		{ CAUSE_BAD_DMA_LENGTH, { WRITE_LAST, .psn = 1, .payload_length = MTU } },
		{ CAUSE_MESSAGE_TOO_LONG, { READ_REQUEST, .dma_length = MAX_MESSAGE_LENGTH + 1 } },
		{ CAUSE_MISALIGNED_ATOMIC, { FETCH_ADD, .address = 4 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		uint32_t psn = rows[i].packet.psn;

		bench_start(0);
		if (psn)
			INJECT(WRITE_FIRST, 0, .dma_length = 3 * MTU, .payload_length = MTU);
		inject(rows[i].packet);
		CHECK_EQUAL(EXPECT(ACKNOWLEDGE, psn).syndrome, AETH_NAK | NAK_INVALID_REQUEST);
		CHECK_EQUAL(bench.counters.by_cause[rows[i].cause], 1);
		CHECK_EQUAL(qp_state(bench.qp), IBV_QPS_ERR);
		CHECK_EQUAL(bench.memory_accesses, psn);
	}
}

TEST(a_request_counts_once_under_loss)
{
	static struct counters counters;

	bench_start(0);
	bench.engine.config.observer->counters = &counters;
	/* The first is lost, so the second is out of sequence. Then the ACKs are lost. */
	write_nothing(1);
	CHECK_EQUAL(counters.received.messages[OPERATION_WRITE], 0);
	for (int round = 0; round < 2; round++) {
		write_nothing(0);
		write_nothing(1);
		INJECT(READ_REQUEST, 2, .dma_length = 8);
		INJECT(FETCH_ADD, 3, .swap_add = 5);
	}
	bench.engine.config.observer->counters = NULL;
	CHECK_EQUAL(counters.received.packets, 9);
	CHECK_EQUAL(counters.received.messages[OPERATION_WRITE], 2);
	CHECK_EQUAL(counters.received.messages[OPERATION_READ], 1);
	CHECK_EQUAL(counters.received.messages[OPERATION_FETCH_ADD], 1);
}

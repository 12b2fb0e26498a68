/* FLUSH and ATOMIC WRITE on the wire. Older releases of libibverbs cannot post a flush. */
#include "tests/engine/peer.h"

enum {
	FLUSH = 0x1c,
	ATOMIC_WRITE = 0x1d,
	PERSISTENT = 0x02
};

static void start_flushable(void)
{
	struct region_attr attr = { (uintptr_t)bench.words, REGION_IOVA, REGION_LENGTH,
				    ACCESS_FLUSH_GLOBAL };

	bench_start(0);
	CHECK_EQUAL(region_change(bench.region, bench.pd, &attr), 0);
}

TEST(a_flush_is_one_packet_and_ends_only_by_its_response)
{
	struct ibv_sge range = { .length = 10 * MTU };
	struct ibv_send_wr wr = {
		.sg_list = &range, .num_sge = 1, .opcode = WR_FLUSH, .imm_data = FLUSH_GLOBAL
	};
	struct packet packet;

	bench_start(0);
	CHECK_EQUAL(qp_post_send(bench.qp, &wr), 0);
	post(IBV_WR_SEND, 0);
	packet = EXPECT(FLUSH, 0);
	CHECK(packet.flush == FLUSH_GLOBAL && packet.dma_length == range.length &&
	      !packet.payload_length);
	EXPECT(SEND_ONLY, 1);
	INJECT(ACKNOWLEDGE, 1, .syndrome = ACK);
	CHECK_EQUAL(next_status(), -1);
	EXPECT(FLUSH, 0);
	INJECT(READ_ONLY, 0, .syndrome = ACK);
	CHECK_EQUAL(next_status(), IBV_WC_SUCCESS);
	CHECK_EQUAL(bench.memory_accesses, 0);
}

TEST(a_flush_gets_an_empty_read_response_each_time)
{
	start_flushable();
	for (int i = 0; i < 2; i++) {
		INJECT(FLUSH, 0, .flush = FLUSH_GLOBAL, .dma_length = REGION_LENGTH);
		CHECK_EQUAL(EXPECT(READ_ONLY, 0).payload_length, 0);
	}
	INJECT(FLUSH, 1, .flush = FLUSH_GLOBAL | FLUSH_WHOLE_REGION, .address = 2 * REGION_LENGTH);
	CHECK_EQUAL(EXPECT(READ_ONLY, 1).msn, 2);
}

TEST(a_flush_needs_the_right_the_range_and_no_persistence)
{
	static const struct packet refused[] = {
		{ FLUSH, .flush = FLUSH_GLOBAL, .dma_length = REGION_LENGTH + 1 },
		{ FLUSH, .flush = FLUSH_GLOBAL | FLUSH_WHOLE_REGION, .rkey = 1 },
		{ FLUSH, .flush = FLUSH_GLOBAL | PERSISTENT, .dma_length = 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		start_flushable();
		inject(refused[i]);
		CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 0).syndrome, AETH_NAK | NAK_REMOTE_ACCESS);
	}
	bench_start(0);
	INJECT(FLUSH, 0, .flush = FLUSH_GLOBAL, .dma_length = 1);
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 0).syndrome, AETH_NAK | NAK_REMOTE_ACCESS);
}

TEST(a_duplicate_atomic_write_is_answered_but_not_carried_out)
{
	bench_start(0);
	for (int i = 0; i < 2; i++) {
		INJECT(ATOMIC_WRITE, 0, .dma_length = 8, .payload_length = 8);
		CHECK_EQUAL(EXPECT(READ_ONLY, 0).payload_length, 0);
	}
	CHECK_EQUAL(bench.memory_accesses, 1);
	INJECT(ATOMIC_WRITE, 1, .dma_length = 4, .payload_length = 4);
	CHECK_EQUAL(EXPECT(ACKNOWLEDGE, 1).syndrome, AETH_NAK | NAK_INVALID_REQUEST);
}

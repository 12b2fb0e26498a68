/* Connections come, work under loss and go, for a long time. Memory and descriptors stay flat. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/steady/steady.h"

enum {
	SLACK_BYTES = 4 << 20,
	REQUESTS = 40
};

static void live_one_connection(void)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM,
						      IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };
	struct shape shape = rc_shape;
	struct endpoint *from;

	shape.attr.timeout = SHORTEST_TIMEOUT;
	shape.with_channel = true;
	from = pair_open(&shape);
	for (int i = 0; i < REQUESTS; i++) {
		enum ibv_wr_opcode opcode = opcodes[i % ARRAY_SIZE(opcodes)];
		uint32_t length =
			is_atomic(opcode) ? SMALL : (uint32_t)(random() % shape.memory_size);
		uint64_t receive = takes_a_receive(opcode) ? receive_anything(from->peer) : 0;

		PERFORM(from, request_for(from, opcode, length), IBV_WC_SUCCESS);
		if (receive)
			EXPECT_RECEIVE(from->peer, receive, IBV_WC_SUCCESS);
		CHECK(is_atomic(opcode) || !memcmp(from->memory, from->peer->memory, length));
	}
	destroy_all();
}

static unsigned int live_for(uint64_t time)
{
	unsigned int lives = 0;

	for (uint64_t end = now() + time; now() < end || lives < 2; lives++)
		live_one_connection();
	return lives;
}

CASE(flat)
{
	/* One context stays open, so that it is one device that has to last. */
	struct ibv_context *keeper = make_context();
	uint64_t time = sized(2, 600) * SECOND;
	unsigned int descriptors, lives;
	uint64_t bytes;

	disown(keeper);
	live_for(time / 10);
	descriptors = open_descriptors();
	bytes = resident_bytes();
	lives = live_for(time);
	printf("%u connections, resident from %" PRIu64 " to %" PRIu64 " KiB ", lives, bytes >> 10,
	       resident_bytes() >> 10);
	CHECK_EQUAL(open_descriptors(), descriptors);
	CHECK(resident_bytes() <= bytes + SLACK_BYTES);
	CHECK_EQUAL(ibv_close_device(keeper), 0);
}

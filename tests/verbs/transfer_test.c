/* RC operations that succeed: their bytes, their completions and their order. */
#include <endian.h>

#include "tests/verbs/fixture/work.h"

static const struct operation {
	const char *name;
	enum ibv_wr_opcode opcode;
	enum ibv_wc_opcode sent, received;
} operations[] = {
	{ "send", IBV_WR_SEND, IBV_WC_SEND, IBV_WC_RECV },
	{ "send_imm", IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, IBV_WC_RECV },
	{ "write", IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE },
	{ "write_imm", IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE, IBV_WC_RECV_RDMA_WITH_IMM },
	{ "read", IBV_WR_RDMA_READ, IBV_WC_RDMA_READ },
};

static void check_completions(struct endpoint *from, const struct operation *operation,
			      struct request request, uint32_t length)
{
	bool immediate = has_immediate(operation->opcode);
	uint64_t receive = takes_a_receive(operation->opcode) ? receive_anything(from->peer) : 0;
	struct ibv_wc wc = PERFORM(from, request, IBV_WC_SUCCESS);

	CHECK_EQUAL(wc.opcode, operation->sent);
	if (operation->opcode == IBV_WR_RDMA_READ)
		CHECK_EQUAL(wc.byte_len, length);
	if (receive) {
		wc = EXPECT_RECEIVE(from->peer, receive, IBV_WC_SUCCESS);
		CHECK_EQUAL(wc.opcode, operation->received);
		CHECK_EQUAL(wc.byte_len, length);
		CHECK_EQUAL(wc.wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV),
			    immediate ? IBV_WC_WITH_IMM : 0);
		if (immediate)
			CHECK_EQUAL(be32toh(wc.imm_data), IMMEDIATE);
	}
	CHECK(is_empty(from->send_cq) && is_empty(from->peer->recv_cq));
}

static void check_transfer(struct endpoint *from, const struct operation *operation,
			   uint32_t length)
{
	struct endpoint *sink = operation->opcode == IBV_WR_RDMA_READ ? from : from->peer;

	check_completions(from, operation, request_for(from, operation->opcode, length), length);
	CHECK(got_exactly(sink, length));
	CHECK(is_untouched(sink->peer, 0));
	fill_pattern(sink->memory, length, sink->card.pattern);
}

CASES(sizes_around_every_mtu, operations)
{
	for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= nic()->port.active_mtu; mtu++) {
		uint32_t bytes = 128U << mtu;
		const uint32_t lengths[] = { 0,
					     1,
					     2,
					     3,
					     4,
					     bytes - 1,
					     bytes,
					     bytes + 1,
					     2 * bytes,
					     2 * bytes + 1,
					     5 * bytes - 2 };
		struct shape shape = rc_shape;
		struct endpoint *from;

		shape.attr.path_mtu = mtu;
		shape.memory_size = (size_t)6 * bytes;
		from = pair_open(&shape);
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
			check_transfer(from, row, lengths[i]);
	}
}

CASES(larger_than_any_socket_buffer, operations)
{
	struct shape shape = rc_shape;

	shape.memory_size = 9 << 20;
	check_transfer(pair_open(&shape), row, shape.memory_size - 4099);
}

CASES(psn_wraps_between_and_within_messages, operations)
{
	for (uint32_t before_wrap = 1; before_wrap <= 4; before_wrap++) {
		struct shape shape = rc_shape;
		struct endpoint *from;

		shape.attr.sq_psn = (1 << 24) - before_wrap;
		from = pair_open(&shape);
		check_transfer(from, row, 4 * 1024);
		check_transfer(from, row, 1);
	}
}

CASES(zero_length_checks_no_remote_key, operations)
{
	struct endpoint *from = pair_open(&rc_shape);
	struct request request = request_for(from, row->opcode, 0);

	aim(&request, 1, ~from->remote.rkey);
	check_completions(from, row, request, 0);
	CHECK_EQUAL(state_of(from->peer), IBV_QPS_RTS);
}

/* Out of order, unaligned, and crossing packets. */
static const struct piece {
	size_t offset;
	uint32_t length;
} pieces[] = { { 9001, 1 }, { 20003, 2500 }, { 7, 571 }, { 3000, 1029 } };

static uint32_t list_pieces(const struct endpoint *endpoint, struct ibv_sge *sges)
{
	uint32_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
		sges[i] = sge_in(endpoint, pieces[i].offset, pieces[i].length);
		total += pieces[i].length;
	}
	return total;
}

/* The pieces, joined, must equal the start of the peer's memory. */
static void check_pieces(const struct endpoint *endpoint)
{
	const uint8_t *joined = endpoint->peer->memory;

	for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
		CHECK(!memcmp(endpoint->memory + pieces[i].offset, joined, pieces[i].length));
		CHECK(holds_pattern(endpoint->memory + pieces[i].offset + pieces[i].length, 64,
				    endpoint->card.pattern, pieces[i].offset + pieces[i].length));
		joined += pieces[i].length;
	}
}

CASES(send_list_gathers_or_scatters, operations)
{
	struct endpoint *from = pair_open(&rc_shape);
	struct request request = request_for(from, row->opcode, 0);
	struct ibv_sge sges[ARRAY_SIZE(pieces)];

	request.wr.sg_list = sges;
	request.wr.num_sge = ARRAY_SIZE(sges);
	check_completions(from, row, request, list_pieces(from, sges));
	check_pieces(from);
}

CASE(receive_list_scatters)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	struct ibv_sge sges[ARRAY_SIZE(pieces)];
	uint32_t length = list_pieces(to, sges);
	uint64_t receive = to->next_receive_id;

	CHECK_EQUAL(try_receive(to, sges, ARRAY_SIZE(sges)), 0);
	PERFORM(from, request_for(from, IBV_WR_SEND, length), IBV_WC_SUCCESS);
	CHECK_EQUAL(EXPECT_RECEIVE(to, receive, IBV_WC_SUCCESS).byte_len, length);
	check_pieces(to);
}

CASE(receive_without_a_buffer_serves_an_empty_send_and_an_immediate)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	uint64_t receive = to->next_receive_id;

	CHECK_EQUAL(try_receive(to, NULL, 0), 0);
	CHECK_EQUAL(try_receive(to, NULL, 0), 0);
	PERFORM(from, request_for(from, IBV_WR_SEND, 0), IBV_WC_SUCCESS);
	PERFORM(from, request_for(from, IBV_WR_RDMA_WRITE_WITH_IMM, 3000), IBV_WC_SUCCESS);
	CHECK_EQUAL(EXPECT_RECEIVE(to, receive, IBV_WC_SUCCESS).byte_len, 0);
	CHECK_EQUAL(EXPECT_RECEIVE(to, receive + 1, IBV_WC_SUCCESS).byte_len, 3000);
	CHECK(got_exactly(to, 3000));
}

static const struct atomic {
	const char *name;
	enum ibv_wr_opcode opcode;
	enum ibv_wc_opcode completed;
	uint64_t before, compare_add, swap, after;
} atomics[] = {
	{ "add", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD, 0x01020304ffffffff, 0x100000001, 9,
	  0x0102030600000000 },
	{ "add_wraps", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD, 5, UINT64_MAX, 9, 4 },
	{ "swap_matches", IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP, 0x0102030405060708,
	  0x0102030405060708, 0x1112131415161718, 0x1112131415161718 },
	{ "swap_differs", IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP, 0x0102030405060708,
	  0x8102030405060708, 9, 0x0102030405060708 },
};

CASES(atomic_works_in_host_order, atomics)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	struct request request = request_for(from, row->opcode, sizeof(uint64_t));
	struct ibv_wc wc;

	*(uint64_t *)to->memory = row->before;
	request.wr.wr.atomic.compare_add = row->compare_add;
	request.wr.wr.atomic.swap = row->swap;
	wc = PERFORM(from, request, IBV_WC_SUCCESS);
	CHECK_EQUAL(wc.opcode, row->completed);
	CHECK_EQUAL(wc.byte_len, sizeof(uint64_t));
	CHECK_EQUAL(*(uint64_t *)from->memory, row->before);
	CHECK_EQUAL(*(uint64_t *)to->memory, row->after);
	CHECK(is_untouched(from, sizeof(uint64_t)) && is_untouched(to, sizeof(uint64_t)));
}

CASE(reads_and_atomics_beyond_max_rd_atomic_wait_their_turn)
{
	struct shape shape = rc_shape;
	struct request requests[24];
	struct endpoint *from;
	int error;

	shape.attr.max_rd_atomic = 2;
	shape.attr.max_dest_rd_atomic = 2;
	shape.attr.sq_psn = (1 << 24) - 7;
	from = pair_open(&shape);
	*(uint64_t *)from->peer->memory = 0;
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		requests[i] = request_for(
			from, i % 2 ? IBV_WR_RDMA_READ : IBV_WR_ATOMIC_FETCH_AND_ADD, SMALL);
		requests[i].sge.addr += i * SMALL;
		if (is_atomic(requests[i].wr.opcode))
			requests[i].wr.wr.atomic.compare_add = 1;
	}
	CHECK_EQUAL(post_list(from, requests, ARRAY_SIZE(requests), &error), ARRAY_SIZE(requests));
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		EXPECT_SEND(from, requests[i].wr.wr_id, IBV_WC_SUCCESS);
		if (is_atomic(requests[i].wr.opcode))
			CHECK_EQUAL(((uint64_t *)from->memory)[i], i / 2);
	}
}

static const struct {
	const char *name;
	enum ibv_wr_opcode opcode;
	uint32_t length;
} fetches[] = {
	{ "read", IBV_WR_RDMA_READ, 30000 },
	{ "atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, SMALL },
};

CASES(fenced_write_carries_what_was_just_fetched, fetches)
{
	const size_t copy_at = 32768;
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	struct request requests[2];
	int error;

	requests[0] = request_for(from, row->opcode, row->length);
	requests[1] = request_for(from, IBV_WR_RDMA_WRITE, row->length);
	requests[1].wr.send_flags |= IBV_SEND_FENCE;
	aim(&requests[1], to->card.address + copy_at, to->card.rkey);
	CHECK_EQUAL(post_list(from, requests, 2, &error), 2);
	EXPECT_SEND(from, requests[0].wr.wr_id, IBV_WC_SUCCESS);
	EXPECT_SEND(from, requests[1].wr.wr_id, IBV_WC_SUCCESS);
	CHECK(holds_pattern(to->memory + copy_at, row->length, to->card.pattern, 0));
}

CASE(read_sees_the_write_before_it)
{
	const uint32_t length = 20000;
	struct endpoint *from = pair_open(&rc_shape);
	struct request read;

	post_simple(from, IBV_WR_RDMA_WRITE, length);
	read = request_for(from, IBV_WR_RDMA_READ, length);
	read.sge.addr += length;
	post(from, read);
	EXPECT_SEND(from, read.wr.wr_id - 1, IBV_WC_SUCCESS);
	EXPECT_SEND(from, read.wr.wr_id, IBV_WC_SUCCESS);
	CHECK(holds_pattern(from->memory + length, length, from->card.pattern, 0));
}

CASE(both_ends_send_at_once)
{
	const uint32_t half = 32768;
	struct endpoint *one = pair_open(&rc_shape);
	struct endpoint *ends[] = { one, one->peer };
	uint64_t sends[2], receives[2];

	for (size_t i = 0; i < 2; i++)
		receives[i] = receive_into(ends[i], sge_in(ends[i], half, half));
	for (size_t i = 0; i < 2; i++)
		sends[i] = post_simple(ends[i], IBV_WR_SEND, half);
	for (size_t i = 0; i < 2; i++) {
		EXPECT_SEND(ends[i], sends[i], IBV_WC_SUCCESS);
		EXPECT_RECEIVE(ends[i], receives[i], IBV_WC_SUCCESS);
		CHECK(holds_pattern(ends[i]->memory + half, half, ends[i]->remote.pattern, 0));
	}
}

CASE(qp_may_be_its_own_peer)
{
	struct endpoint *self = endpoint_open(&rc_shape);

	bring_to(self, IBV_QPS_RTS);
	send_to_peer(self);
}

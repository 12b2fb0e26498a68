/* What ibv_post_send and ibv_post_recv take and refuse, and when a queue has room again. */
#include "tests/verbs/fixture/work.h"

enum {
	DEPTH = 5
};

static const struct transport {
	const char *name;
	const struct shape *shape;
	uint32_t header_size;
} transports[] = { { "rc", &rc_shape, 0 }, { "ud", &ud_shape, GRH_SIZE } };

static struct endpoint *open_with_shallow_queues(const struct shape *usual)
{
	struct shape shape = *usual;

	shape.init.cap.max_send_wr = DEPTH;
	shape.init.cap.max_recv_wr = DEPTH;
	return unequal_pair_open(&shape, usual);
}

static int try_send(struct endpoint *from, unsigned int flags)
{
	struct request request = request_for(from, IBV_WR_SEND, SMALL);

	request.wr.send_flags = flags;
	return try_post(from, request);
}

/* Fills the send queue, and returns the last id once all has arrived. */
static uint64_t fill_send_queue(struct endpoint *from, unsigned int flags, unsigned int last_flags)
{
	for (int i = 1; i <= DEPTH; i++) {
		uint64_t receive = receive_anything(from->peer);

		CHECK_EQUAL(try_send(from, i == DEPTH ? last_flags : flags), 0);
		EXPECT_RECEIVE(from->peer, receive, IBV_WC_SUCCESS);
	}
	settle();
	return from->next_send_id - 1;
}

CASES(send_before_rts_is_refused, transports)
{
	struct endpoint *endpoint = endpoint_open(row->shape);

	for (enum ibv_qp_state state = IBV_QPS_RESET; state < IBV_QPS_RTS; state++) {
		bring_to(endpoint, state);
		CHECK_EQUAL(try_send(endpoint, IBV_SEND_SIGNALED), ENOMEM);
	}
	bring_to(endpoint, IBV_QPS_RTS);
	send_to_peer(endpoint);
}

CASES(receive_is_taken_from_init_on, transports)
{
	struct endpoint *endpoint = endpoint_open(row->shape);
	uint64_t receive;

	CHECK_EQUAL(try_receive(endpoint, NULL, 0), EINVAL);
	bring_to(endpoint, IBV_QPS_INIT);
	receive = receive_anything(endpoint);
	bring_to(endpoint, IBV_QPS_RTS);
	post_simple(endpoint, IBV_WR_SEND, SMALL);
	EXPECT_RECEIVE(endpoint, receive, IBV_WC_SUCCESS);
}

CASES(work_posted_in_err_is_flushed, transports)
{
	struct endpoint *endpoint = pair_open(row->shape);

	bring_to(endpoint, IBV_QPS_ERR);
	CHECK_EQUAL(try_send(endpoint, 0), 0);
	EXPECT_SEND(endpoint, endpoint->next_send_id - 1, IBV_WC_WR_FLUSH_ERR);
	EXPECT_RECEIVE(endpoint, receive_anything(endpoint), IBV_WC_WR_FLUSH_ERR);
}

CASES(send_slot_is_free_only_once_polled, transports)
{
	struct endpoint *from = open_with_shallow_queues(row->shape);
	uint64_t last = fill_send_queue(from, IBV_SEND_SIGNALED, IBV_SEND_SIGNALED);

	CHECK_EQUAL(try_send(from, IBV_SEND_SIGNALED), ENOMEM);
	EXPECT_SEND(from, last - DEPTH + 1, IBV_WC_SUCCESS);
	CHECK_EQUAL(try_send(from, IBV_SEND_SIGNALED), 0);
	CHECK_EQUAL(try_send(from, IBV_SEND_SIGNALED), ENOMEM);
}

CASES(polling_frees_the_unsignalled_slots_before, transports)
{
	struct endpoint *from = open_with_shallow_queues(row->shape);

	for (int round = 0; round < 3; round++) {
		uint64_t last = fill_send_queue(from, 0, IBV_SEND_SIGNALED);

		CHECK_EQUAL(try_send(from, 0), ENOMEM);
		EXPECT_SEND(from, last, IBV_WC_SUCCESS);
		CHECK(is_empty(from->send_cq));
	}
}

CASES(queue_of_unsignalled_sends_stays_full, transports)
{
	struct endpoint *from = open_with_shallow_queues(row->shape);

	fill_send_queue(from, 0, 0);
	CHECK(is_empty(from->send_cq));
	CHECK_EQUAL(try_send(from, IBV_SEND_SIGNALED), ENOMEM);
}

CASES(sq_sig_all_signals_every_send, transports)
{
	struct shape shape = *row->shape;
	struct endpoint *from;
	uint64_t last;

	shape.init.sq_sig_all = 1;
	from = open_with_shallow_queues(&shape);
	last = fill_send_queue(from, 0, 0);
	for (uint64_t id = last - DEPTH + 1; id <= last; id++)
		EXPECT_SEND(from, id, IBV_WC_SUCCESS);
}

CASES(receive_list_stops_where_the_queue_is_full, transports)
{
	struct endpoint *endpoint = open_with_shallow_queues(row->shape);
	struct ibv_recv_wr list[DEPTH + 2], *refused = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(list); i++)
		list[i] = (struct ibv_recv_wr){ i, i + 1 < ARRAY_SIZE(list) ? &list[i + 1] : NULL };
	CHECK_EQUAL(ibv_post_recv(endpoint->qp, list, &refused), ENOMEM);
	CHECK(refused == &list[DEPTH]);
	bring_to(endpoint, IBV_QPS_ERR);
	for (size_t i = 0; i < DEPTH; i++)
		EXPECT_RECEIVE(endpoint, i, IBV_WC_WR_FLUSH_ERR);
	CHECK(is_empty(endpoint->recv_cq));
}

CASES(receive_with_too_many_entries_is_refused, transports)
{
	struct endpoint *endpoint = pair_open(row->shape);
	struct ibv_sge sges[5];

	for (size_t i = 0; i < ARRAY_SIZE(sges); i++)
		sges[i] = sge_in(endpoint, i, 1);
	CHECK_EQUAL(try_receive(endpoint, sges, 5), EINVAL);
	CHECK_EQUAL(try_receive(endpoint, sges, 4), 0);
}

static const struct {
	const char *name;
	enum ibv_wr_opcode opcode;
	unsigned int flags;
	int entries;
	uint32_t entry_length;
	int error;
} refusals[] = {
	{ "too_many_entries", IBV_WR_RDMA_WRITE, 0, 5, 1, ENOMEM },
	{ "too_much_inline", IBV_WR_RDMA_WRITE, IBV_SEND_INLINE, 1, 65, ENOMEM },
	{ "too_much_inline_in_all", IBV_WR_RDMA_WRITE, IBV_SEND_INLINE, 3, 22, ENOMEM },
	{ "inline_read", IBV_WR_RDMA_READ, IBV_SEND_INLINE, 1, SMALL, EINVAL },
	{ "inline_atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_SEND_INLINE, 1, SMALL, EINVAL },
	{ "unknown_opcode", (enum ibv_wr_opcode)99, 0, 1, SMALL, EINVAL },
	{ "foreign_opcode", IBV_WR_TSO, 0, 1, SMALL, EINVAL },
};

CASES(send_list_stops_at, refusals)
{
	struct endpoint *from = pair_open(&rc_shape);
	struct request requests[3];
	struct ibv_sge sges[5];
	int error;

	for (size_t i = 0; i < ARRAY_SIZE(sges); i++)
		sges[i] = sge_in(from, 0, row->entry_length);
	requests[0] = request_for(from, IBV_WR_RDMA_WRITE, 1);
	requests[1] = request_for(from, row->opcode, 0);
	requests[1].wr.send_flags |= row->flags;
	requests[1].wr.sg_list = sges;
	requests[1].wr.num_sge = row->entries;
	requests[2] = request_for(from, IBV_WR_RDMA_WRITE, 100);
	CHECK_EQUAL(post_list(from, requests, 3, &error), 1);
	CHECK_EQUAL(error, row->error);
	EXPECT_SEND(from, requests[0].wr.wr_id, IBV_WC_SUCCESS);
	PERFORM(from, request_for(from, IBV_WR_RDMA_WRITE, 2), IBV_WC_SUCCESS);
	CHECK(got_exactly(from->peer, 2));
}

CASES(inline_data_needs_no_key_and_is_copied_at_once, transports)
{
	struct endpoint *from = pair_open(row->shape), *to = from->peer;
	struct request request = request_for(from, IBV_WR_SEND, 0);
	uint64_t receive = receive_anything(to);
	uint8_t *data = make_memory(64);
	struct ibv_sge sges[] = { { (uintptr_t)data, 13, 0xbad }, { (uintptr_t)data + 13, 51, 0 } };

	fill_pattern(data, 64, 1);
	request.wr.send_flags |= IBV_SEND_INLINE;
	request.wr.sg_list = sges;
	request.wr.num_sge = ARRAY_SIZE(sges);
	post(from, request);
	memset(data, 0, 64);
	CHECK_EQUAL(EXPECT_RECEIVE(to, receive, IBV_WC_SUCCESS).byte_len, row->header_size + 64);
	CHECK(holds_pattern(to->memory + row->header_size, 64, 1, 0));
}

CASE(inline_write_needs_no_key)
{
	struct endpoint *from = pair_open(&rc_shape);
	struct request request = request_for(from, IBV_WR_RDMA_WRITE, 64);

	request.wr.send_flags |= IBV_SEND_INLINE;
	request.sge.lkey = ~request.sge.lkey;
	PERFORM(from, request, IBV_WC_SUCCESS);
	CHECK(got_exactly(from->peer, 64));
}

CASE(lists_may_be_reused_once_posted)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	struct request request = request_for(from, IBV_WR_SEND, 100);
	uint64_t send = request.wr.wr_id, receive = to->next_receive_id;
	struct ibv_sge sge = sge_in(to, 0, 100);
	int error;

	CHECK_EQUAL(post_list(from, &request, 1, &error), 1);
	explicit_bzero(&request, sizeof(request));
	CHECK_EQUAL(try_receive(to, &sge, 1), 0);
	explicit_bzero(&sge, sizeof(sge));
	EXPECT_SEND(from, send, IBV_WC_SUCCESS);
	EXPECT_RECEIVE(to, receive, IBV_WC_SUCCESS);
	CHECK(got_exactly(to, 100));
}

/* Arming a CQ: which completions raise an event on its channel. */
#include "tests/verbs/fixture/work.h"

static struct endpoint *open_with_channels(const struct shape *usual)
{
	struct shape shape = *usual;

	shape.with_channel = true;
	return pair_open(&shape);
}

static void take_event(struct ibv_cq *expected)
{
	struct ibv_cq *cq;
	void *cq_context;

	CHECK(is_readable(expected->channel->fd, PATIENCE));
	CHECK_EQUAL(ibv_get_cq_event(expected->channel, &cq, &cq_context), 0);
	ibv_ack_cq_events(cq, 1);
	CHECK(cq == expected);
}

static bool is_quiet(const struct endpoint *endpoint)
{
	settle();
	return !is_readable(endpoint->channel->fd, 0);
}

CASE(each_arming_gives_one_event_for_a_new_completion)
{
	struct endpoint *from = open_with_channels(&rc_shape);

	post_simple(from, IBV_WR_RDMA_WRITE, SMALL);
	CHECK(is_quiet(from));
	for (int round = 0; round < 3; round++) {
		CHECK_EQUAL(ibv_req_notify_cq(from->send_cq, 0), 0);
		CHECK_EQUAL(ibv_req_notify_cq(from->send_cq, 0), 0);
		CHECK(is_quiet(from));
		post_simple(from, IBV_WR_RDMA_WRITE, SMALL);
		post_simple(from, IBV_WR_RDMA_WRITE, SMALL);
		take_event(from->send_cq);
		CHECK(is_quiet(from));
	}
}

CASE(event_comes_after_its_completion_and_without_polling)
{
	struct endpoint *from = open_with_channels(&rc_shape);

	for (int round = 0; round < 200; round++) {
		CHECK_EQUAL(ibv_req_notify_cq(from->send_cq, 0), 0);
		CHECK(is_empty(from->send_cq));
		post_simple(from, IBV_WR_RDMA_READ, 3000);
		take_event(from->send_cq);
		CHECK(!is_empty(from->send_cq));
	}
}

CASE(cqs_share_a_channel)
{
	struct endpoint *from = open_with_channels(&rc_shape);

	CHECK_EQUAL(ibv_req_notify_cq(from->send_cq, 0), 0);
	CHECK_EQUAL(ibv_req_notify_cq(from->recv_cq, 0), 0);
	send_to_peer(from->peer);
	send_to_peer(from);
	take_event(from->recv_cq);
	take_event(from->send_cq);
	CHECK(is_quiet(from));
}

static const struct {
	const char *name;
	int first, second;
} armings[] = { { "any_first", 0, 1 }, { "solicited_first", 1, 0 } };

CASES(any_outranks_solicited_only, armings)
{
	struct endpoint *from = open_with_channels(&rc_shape), *to = from->peer;

	CHECK_EQUAL(ibv_req_notify_cq(to->recv_cq, row->first), 0);
	CHECK_EQUAL(ibv_req_notify_cq(to->recv_cq, row->second), 0);
	send_to_peer(from);
	take_event(to->recv_cq);
}

static const struct {
	const char *name;
	const struct shape *shape;
	enum ibv_wr_opcode opcode;
	uint32_t length;
} messages[] = {
	{ "send", &rc_shape, IBV_WR_SEND, SMALL },
	{ "long_send_imm", &rc_shape, IBV_WR_SEND_WITH_IMM, 3000 },
	{ "long_write_imm", &rc_shape, IBV_WR_RDMA_WRITE_WITH_IMM, 3000 },
	{ "datagram", &ud_shape, IBV_WR_SEND, SMALL },
};

CASES(solicited_only_waits_for_the_senders_flag, messages)
{
	struct endpoint *from = open_with_channels(row->shape), *to = from->peer;
	struct request request;

	CHECK_EQUAL(ibv_req_notify_cq(from->send_cq, 1), 0);
	CHECK_EQUAL(ibv_req_notify_cq(to->recv_cq, 1), 0);
	receive_anything(to);
	receive_anything(to);
	PERFORM(from, request_for(from, row->opcode, row->length), IBV_WC_SUCCESS);
	CHECK(is_quiet(to));
	request = request_for(from, row->opcode, row->length);
	request.wr.send_flags |= IBV_SEND_SOLICITED;
	PERFORM(from, request, IBV_WC_SUCCESS);
	take_event(to->recv_cq);
	CHECK(is_quiet(from));
}

CASE(solicited_only_fires_for_any_failure)
{
	struct endpoint *from = open_with_channels(&rc_shape), *to = from->peer;

	CHECK_EQUAL(ibv_req_notify_cq(from->send_cq, 1), 0);
	CHECK_EQUAL(ibv_req_notify_cq(to->recv_cq, 1), 0);
	receive_into(to, sge_in(to, 0, 1));
	post_simple(from, IBV_WR_SEND, 2);
	take_event(from->send_cq);
	take_event(to->recv_cq);
}

CASE(cq_without_a_channel_may_be_armed)
{
	struct endpoint *from = pair_open(&rc_shape);

	CHECK_EQUAL(ibv_req_notify_cq(from->send_cq, 0), 0);
	send_to_peer(from);
}

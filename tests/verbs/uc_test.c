/* Unreliable connections: the sender never learns what became of a message. */
#include "tests/verbs/fixture/work.h"

enum {
	LONG = 5000
};

static struct endpoint *uc_pair(void)
{
	struct shape shape = shape_of(IBV_QPT_UC);

	return pair_open(&shape);
}

/* What was sent before has then arrived or been dropped, and the connection is shown to work. */
static void send_marker(struct endpoint *from, uint64_t receive)
{
	PERFORM(from, request_for(from, IBV_WR_SEND, 0), IBV_WC_SUCCESS);
	CHECK_EQUAL(EXPECT_RECEIVE(from->peer, receive, IBV_WC_SUCCESS).byte_len, 0);
}

static const struct {
	const char *name;
	enum ibv_wr_opcode opcode;
} messages[] = { { "send", IBV_WR_SEND },
		 { "send_imm", IBV_WR_SEND_WITH_IMM },
		 { "write", IBV_WR_RDMA_WRITE },
		 { "write_imm", IBV_WR_RDMA_WRITE_WITH_IMM } },
  reliable_only[] = { { "read", IBV_WR_RDMA_READ },
		      { "atomic", IBV_WR_ATOMIC_FETCH_AND_ADD },
		      { "send_inv", IBV_WR_SEND_WITH_INV } };

CASES(long_message_arrives, messages)
{
	struct endpoint *from = uc_pair(), *to = from->peer;
	uint64_t receive = receive_anything(to);

	PERFORM(from, request_for(from, row->opcode, LONG), IBV_WC_SUCCESS);
	if (takes_a_receive(row->opcode)) {
		struct ibv_wc wc = EXPECT_RECEIVE(to, receive, IBV_WC_SUCCESS);

		CHECK_EQUAL(wc.byte_len, LONG);
		CHECK_EQUAL(!!(wc.wc_flags & IBV_WC_WITH_IMM), has_immediate(row->opcode));
	} else {
		send_marker(from, receive);
	}
	CHECK(got_exactly(to, LONG));
}

CASES(other_operation_stops_only_the_send_queue, reliable_only)
{
	struct endpoint *from = uc_pair();
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS };

	PERFORM(from, request_for(from, row->opcode, SMALL), IBV_WC_LOC_QP_OP_ERR);
	CHECK_EQUAL(state_of(from), IBV_QPS_SQE);
	PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_WR_FLUSH_ERR);
	send_to_peer(from->peer);
	CHECK_EQUAL(ibv_modify_qp(from->qp, &attr, IBV_QP_STATE), 0);
	send_to_peer(from);
}

CASE(message_without_a_receive_is_dropped)
{
	struct endpoint *from = uc_pair(), *to = from->peer;

	PERFORM(from, request_for(from, IBV_WR_SEND, LONG), IBV_WC_SUCCESS);
	settle();
	send_marker(from, receive_anything(to));
	CHECK(is_untouched(to, 0));
}

CASE(write_with_a_bad_key_is_dropped_and_keeps_its_receive)
{
	struct endpoint *from = uc_pair(), *to = from->peer;
	uint64_t receive = receive_anything(to);

	from->remote.rkey ^= 1;
	PERFORM(from, request_for(from, IBV_WR_RDMA_WRITE, LONG), IBV_WC_SUCCESS);
	PERFORM(from, request_for(from, IBV_WR_RDMA_WRITE_WITH_IMM, SMALL), IBV_WC_SUCCESS);
	send_marker(from, receive);
	CHECK(is_untouched(to, 0) && !has_event());
}

CASE(receive_too_small_fails_the_receiver_alone)
{
	struct endpoint *from = uc_pair(), *to = from->peer;
	uint64_t receive = receive_into(to, sge_in(to, 0, LONG - 1));

	PERFORM(from, request_for(from, IBV_WR_SEND, LONG), IBV_WC_SUCCESS);
	EXPECT_RECEIVE(to, receive, IBV_WC_LOC_LEN_ERR);
	CHECK_EQUAL(state_of(to), IBV_QPS_ERR);
	CHECK_EQUAL(state_of(from), IBV_QPS_RTS);
	CHECK(is_untouched(to, LONG - 1));
}

CASE(any_psn_may_begin_a_message_and_retry_attributes_are_refused)
{
	struct shape shape = shape_of(IBV_QPT_UC);
	struct endpoint *self = endpoint_open(&shape);
	struct ibv_qp_attr attr = attr_for(self, IBV_QPS_RTS);

	self->remote.psn += 1000;
	bring_to(self, IBV_QPS_RTR);
	CHECK_EQUAL(ibv_modify_qp(self->qp, &attr, mask_for(IBV_QPT_RC, IBV_QPS_RTS)), EINVAL);
	bring_to(self, IBV_QPS_RTS);
	send_to_peer(self);
}

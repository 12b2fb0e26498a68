/* RC requests that break a rule: what each end is told, and that no memory changes. */
#include "tests/verbs/fixture/work.h"

enum flaw {
	SOUND,
	UNKNOWN_KEY,
	OTHER_KIND_OF_KEY, /* an lkey for an rkey, or the reverse */
	DEREGISTERED,
	OTHER_PD,
	RIGHT_MISSING,
	BEFORE_START,
	PAST_END,
	ADDRESS_WRAPS,
};

static const struct named_flaw {
	const char *name;
	enum flaw flaw;
} flaws[] = {
	{ "unknown_key", UNKNOWN_KEY },	    { "other_kind_of_key", OTHER_KIND_OF_KEY },
	{ "deregistered", DEREGISTERED },   { "other_pd", OTHER_PD },
	{ "right_missing", RIGHT_MISSING }, { "before_start", BEFORE_START },
	{ "past_end", PAST_END },	    { "address_wraps", ADDRESS_WRAPS },
};

static const struct operation {
	const char *name;
	enum ibv_wr_opcode opcode;
	unsigned int remote_right;
} operations[] = {
	{ "send", IBV_WR_SEND, 0 },
	{ "write", IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE },
	{ "write_imm", IBV_WR_RDMA_WRITE_WITH_IMM, IBV_ACCESS_REMOTE_WRITE },
	{ "read", IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ },
	{ "add", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC },
	{ "swap", IBV_WR_ATOMIC_CMP_AND_SWP, IBV_ACCESS_REMOTE_ATOMIC },
};

/* SMALL bytes that would allow the access that takes `right`, but for the flaw. */
static struct ibv_sge flawed_buffer(const struct endpoint *owner, enum flaw flaw,
				    unsigned int right)
{
	/* Each flaw but the last leaves the address in the owner's memory, where harm shows. */
	const size_t start = flaw == BEFORE_START ? SMALL : 0;
	const size_t length = flaw == PAST_END ? SMALL - 1 : 256;
	bool is_local = right == IBV_ACCESS_LOCAL_WRITE;
	unsigned int lesser_rights = is_local ? IBV_ACCESS_REMOTE_READ : ALL_RIGHTS & ~right;
	struct ibv_pd *pd = flaw == OTHER_PD ? make_pd(nic()->context) : owner->pd;
	struct ibv_mr *mr = make_mr(pd, owner->memory + start, length,
				    flaw == RIGHT_MISSING ? lesser_rights : ALL_RIGHTS);
	struct ibv_sge sge = sge_in(owner, 0, SMALL);

	sge.lkey = is_local != (flaw == OTHER_KIND_OF_KEY) ? mr->lkey : mr->rkey;
	if (flaw == UNKNOWN_KEY)
		sge.lkey = ~sge.lkey;
	if (flaw == ADDRESS_WRAPS)
		sge.addr = UINT64_MAX - SMALL + 1;
	if (flaw == DEREGISTERED)
		CHECK_EQUAL(destroy(mr), 0);
	return sge;
}

static struct request flawed_request(struct endpoint *from, const struct operation *operation,
				     enum flaw local, enum flaw remote)
{
	struct request request = request_for(from, operation->opcode, SMALL);
	struct ibv_sge target = flawed_buffer(from->peer, remote, operation->remote_right);

	request.sge = flawed_buffer(from, local, IBV_ACCESS_LOCAL_WRITE);
	aim(&request, target.addr, target.lkey);
	return request;
}

static void check_aftermath(const struct endpoint *from, enum ibv_qp_state responder)
{
	settle();
	CHECK_EQUAL(state_of(from), IBV_QPS_ERR);
	CHECK_EQUAL(state_of(from->peer), responder);
	CHECK(is_untouched(from, 0));
	CHECK(is_untouched(from->peer, 0));
	CHECK(is_empty(from->send_cq) && is_empty(from->peer->recv_cq));
	CHECK(!has_event());
}

CASES(without_a_flaw, operations)
{
	struct endpoint *from = pair_open(&rc_shape);

	receive_anything(from->peer);
	PERFORM(from, flawed_request(from, row, SOUND, SOUND), IBV_WC_SUCCESS);
	CHECK(!is_untouched(writes_local_memory(row->opcode) ? from : from->peer, 0));
}

CASES(local_buffer, flaws)
{
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		const struct operation *operation = &operations[i];
		struct endpoint *from;

		/* Reading local memory takes no right. */
		if (row->flaw == RIGHT_MISSING && !writes_local_memory(operation->opcode))
			continue;
		from = pair_open(&rc_shape);
		receive_anything(from->peer);
		PERFORM(from, flawed_request(from, operation, row->flaw, SOUND),
			IBV_WC_LOC_PROT_ERR);
		check_aftermath(from, IBV_QPS_RTS);
	}
}

CASES(remote_buffer, flaws)
{
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		const struct operation *operation = &operations[i];
		struct endpoint *from;
		uint64_t receive;

		if (!operation->remote_right)
			continue;
		from = pair_open(&rc_shape);
		receive = receive_anything(from->peer);
		PERFORM(from, flawed_request(from, operation, SOUND, row->flaw),
			IBV_WC_REM_ACCESS_ERR);
		if (has_immediate(operation->opcode)) {
			EXPECT_RECEIVE(from->peer, receive, IBV_WC_LOC_ACCESS_ERR);
		} else {
			EXPECT_EVENT(IBV_EVENT_QP_ACCESS_ERR, from->peer->qp);
			EXPECT_RECEIVE(from->peer, receive, IBV_WC_WR_FLUSH_ERR);
		}
		check_aftermath(from, IBV_QPS_ERR);
	}
}

CASES(receive_buffer, flaws)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	uint64_t receive = receive_into(to, flawed_buffer(to, row->flaw, IBV_ACCESS_LOCAL_WRITE));

	PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_REM_OP_ERR);
	EXPECT_RECEIVE(to, receive, IBV_WC_LOC_PROT_ERR);
	check_aftermath(from, IBV_QPS_ERR);
}

CASES(both_keys_bad, operations)
{
	struct endpoint *from = pair_open(&rc_shape);

	PERFORM(from, flawed_request(from, row, UNKNOWN_KEY, UNKNOWN_KEY),
		writes_local_memory(row->opcode) ? IBV_WC_REM_ACCESS_ERR : IBV_WC_LOC_PROT_ERR);
}

static void check_invalid_request(struct endpoint *from, struct request request)
{
	PERFORM(from, request, IBV_WC_REM_INV_REQ_ERR);
	EXPECT_EVENT(IBV_EVENT_QP_REQ_ERR, from->peer->qp);
	check_aftermath(from, IBV_QPS_ERR);
}

CASE(qp_lacks_the_right)
{
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		const struct operation *operation = &operations[i];
		struct shape responder = rc_shape;
		struct endpoint *from;

		if (takes_a_receive(operation->opcode))
			continue;
		responder.attr.qp_access_flags &= ~operation->remote_right;
		from = unequal_pair_open(&rc_shape, &responder);
		check_invalid_request(from, request_for(from, operation->opcode, SMALL));
	}
}

CASE(responder_has_no_room_for_reads_or_atomics)
{
	struct shape responder = rc_shape;

	responder.attr.max_dest_rd_atomic = 0;
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		const struct operation *operation = &operations[i];
		struct endpoint *from;

		if (!writes_local_memory(operation->opcode))
			continue;
		from = unequal_pair_open(&rc_shape, &responder);
		check_invalid_request(from, request_for(from, operation->opcode, SMALL));
	}
}

static const struct {
	const char *name;
	enum flaw local, remote;
} key_mixes[] = {
	{ "good_keys", SOUND, SOUND },
	{ "bad_rkey", SOUND, UNKNOWN_KEY },
	{ "bad_lkey", UNKNOWN_KEY, SOUND },
};

CASES(misaligned_atomic, key_mixes)
{
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		const struct operation *operation = &operations[i];
		struct request request;
		struct endpoint *from;

		if (!is_atomic(operation->opcode))
			continue;
		from = pair_open(&rc_shape);
		request = flawed_request(from, operation, row->local, row->remote);
		request.wr.wr.atomic.remote_addr += 4;
		check_invalid_request(from, request);
	}
}

static const struct {
	const char *name;
	uint32_t length;
} atomic_lengths[] = { { "0", 0 }, { "7", 7 }, { "9", 9 }, { "16", 16 } };

CASES(atomic_buffer_of_length, atomic_lengths)
{
	struct endpoint *from = pair_open(&rc_shape);

	PERFORM(from, request_for(from, IBV_WR_ATOMIC_FETCH_AND_ADD, row->length),
		IBV_WC_LOC_LEN_ERR);
	check_aftermath(from, IBV_QPS_RTS);
}

static const struct {
	const char *name;
	uint32_t room;
} rooms[] = { { "in_the_first_packet", 99 }, { "at_a_boundary", 2048 }, { "in_the_last", 3000 } };

CASES(receive_too_small, rooms)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	uint64_t receive = receive_into(to, sge_in(to, 0, row->room));

	PERFORM(from, request_for(from, IBV_WR_SEND, row->room + 1), IBV_WC_REM_INV_REQ_ERR);
	EXPECT_RECEIVE(to, receive, IBV_WC_LOC_LEN_ERR);
	CHECK_EQUAL(state_of(from), IBV_QPS_ERR);
	CHECK_EQUAL(state_of(to), IBV_QPS_ERR);
	CHECK(is_untouched(to, row->room));
	CHECK(!has_event());
}

CASE(receive_may_overrun_its_mr_if_the_payload_does_not)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	struct ibv_sge sge = sge_in(to, 0, 4096);
	uint64_t receive;

	sge.lkey = make_mr(to->pd, to->memory, 100, ALL_RIGHTS)->lkey;
	receive = receive_into(to, sge);
	PERFORM(from, request_for(from, IBV_WR_SEND, 100), IBV_WC_SUCCESS);
	EXPECT_RECEIVE(to, receive, IBV_WC_SUCCESS);
	CHECK(got_exactly(to, 100));
}

CASE(long_write_stops_at_the_end_of_its_mr)
{
	const uint32_t length = 5000;
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	struct request request = request_for(from, IBV_WR_RDMA_WRITE, length + 1);

	aim(&request, to->card.address, make_mr(to->pd, to->memory, length, ALL_RIGHTS)->rkey);
	PERFORM(from, request, IBV_WC_REM_ACCESS_ERR);
	CHECK(is_untouched(to, length));
}

CASE(every_entry_of_a_list_is_checked)
{
	struct endpoint *from = pair_open(&rc_shape);
	struct request request = request_for(from, IBV_WR_RDMA_WRITE, 0);
	struct ibv_sge sges[] = { sge_in(from, 0, 3000),
				  flawed_buffer(from, UNKNOWN_KEY, IBV_ACCESS_LOCAL_WRITE) };

	request.wr.sg_list = sges;
	request.wr.num_sge = ARRAY_SIZE(sges);
	PERFORM(from, request, IBV_WC_LOC_PROT_ERR);
	CHECK(is_untouched(from->peer, 3000));
}

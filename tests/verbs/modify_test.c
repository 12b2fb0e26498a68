/* The QP state machine: its moves, their attribute masks and the values they take. */
#include "tests/verbs/fixture/work.h"

static const struct {
	const char *name;
	const struct shape *shape;
} transports[] = { { "rc", &rc_shape }, { "ud", &ud_shape } };

enum {
	RC_INIT_BITS = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
	RC_RTR_BITS = IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX,
	RC_RTS_BITS = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER |
		      IBV_QP_PATH_MIG_STATE,
	UD_INIT_BITS = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
	UD_RTR_BITS = IBV_QP_PKEY_INDEX | IBV_QP_QKEY,
	UD_RTS_BITS = IBV_QP_CUR_STATE | IBV_QP_QKEY,
};

static const struct move {
	const char *name;
	const struct shape *shape;
	enum ibv_qp_state from, to;
	int optional;
} moves[] = {
	{ "rc_reset_init", &rc_shape, IBV_QPS_RESET, IBV_QPS_INIT, 0 },
	{ "rc_init_init", &rc_shape, IBV_QPS_INIT, IBV_QPS_INIT, RC_INIT_BITS },
	{ "rc_init_rtr", &rc_shape, IBV_QPS_INIT, IBV_QPS_RTR, RC_RTR_BITS },
	{ "rc_rtr_rts", &rc_shape, IBV_QPS_RTR, IBV_QPS_RTS, RC_RTS_BITS },
	{ "rc_rts_rts", &rc_shape, IBV_QPS_RTS, IBV_QPS_RTS, RC_RTS_BITS },
	{ "rc_rts_err", &rc_shape, IBV_QPS_RTS, IBV_QPS_ERR, 0 },
	{ "rc_rts_reset", &rc_shape, IBV_QPS_RTS, IBV_QPS_RESET, 0 },
	{ "ud_reset_init", &ud_shape, IBV_QPS_RESET, IBV_QPS_INIT, 0 },
	{ "ud_init_init", &ud_shape, IBV_QPS_INIT, IBV_QPS_INIT, UD_INIT_BITS },
	{ "ud_init_rtr", &ud_shape, IBV_QPS_INIT, IBV_QPS_RTR, UD_RTR_BITS },
	{ "ud_rtr_rts", &ud_shape, IBV_QPS_RTR, IBV_QPS_RTS, UD_RTS_BITS },
	{ "ud_rts_rts", &ud_shape, IBV_QPS_RTS, IBV_QPS_RTS, UD_RTS_BITS },
	{ "ud_rts_err", &ud_shape, IBV_QPS_RTS, IBV_QPS_ERR, 0 },
	{ "ud_rts_reset", &ud_shape, IBV_QPS_RTS, IBV_QPS_RESET, 0 },
};

static int required_for(const struct move *move)
{
	return move->from == move->to ? IBV_QP_STATE
				      : mask_for(move->shape->init.qp_type, move->to);
}

/* From a fresh start, with every value valid. A refusal must keep the state. */
static bool is_allowed(const struct endpoint *endpoint, const struct move *move, int mask)
{
	struct ibv_qp_attr attr = attr_for(endpoint, move->to);
	int error;

	attr.cur_qp_state = move->from;
	attr.alt_ah_attr = path_to_self();
	attr.alt_port_num = PORT;
	attr.cap = move->shape->init.cap;
	bring_to(endpoint, IBV_QPS_RESET);
	bring_to(endpoint, move->from);
	error = ibv_modify_qp(endpoint->qp, &attr, mask);
	CHECK_EQUAL(state_of(endpoint), error ? move->from : move->to);
	if (error == EINVAL)
		return false;
	CHECK_EQUAL(error, 0);
	return true;
}

CASES(each_bit_is_required_optional_or_refused, moves)
{
	struct endpoint *endpoint = endpoint_open(row->shape);
	int required = required_for(row), may_be_flipped = 0;

	CHECK(is_allowed(endpoint, row, required));
	for (int bit = IBV_QP_CUR_STATE; bit <= IBV_QP_DEST_QPN; bit <<= 1)
		if (is_allowed(endpoint, row, required ^ bit))
			may_be_flipped |= bit;
	CHECK_EQUAL(may_be_flipped, row->optional);
	CHECK(is_allowed(endpoint, row, required | row->optional));
}

#define TO(state) BIT(IBV_QPS_##state)

CASES(only_legal_moves_are_made, transports)
{
	static const enum ibv_qp_state targets[] = { IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR,
						     IBV_QPS_RTS,   IBV_QPS_SQE,  IBV_QPS_ERR };
	static const struct {
		enum ibv_qp_state from;
		unsigned int legal;
	} origins[] = {
		{ IBV_QPS_RESET, TO(RESET) | TO(INIT) },
		{ IBV_QPS_INIT, TO(RESET) | TO(INIT) | TO(RTR) | TO(ERR) },
		{ IBV_QPS_RTR, TO(RESET) | TO(RTS) | TO(ERR) },
		{ IBV_QPS_RTS, TO(RESET) | TO(RTS) | TO(ERR) },
		{ IBV_QPS_ERR, TO(RESET) | TO(ERR) },
	};
	struct endpoint *endpoint = endpoint_open(row->shape);

	for (size_t i = 0; i < ARRAY_SIZE(origins); i++) {
		unsigned int made = 0;

		for (size_t j = 0; j < ARRAY_SIZE(targets); j++) {
			struct move move = { NULL, row->shape, origins[i].from, targets[j] };

			if (is_allowed(endpoint, &move, required_for(&move)))
				made |= BIT(move.to);
		}
		CHECK_EQUAL(made, origins[i].legal);
	}
}

static void check_refused(const struct endpoint *endpoint, struct ibv_qp_attr *attr)
{
	enum ibv_qp_state before = attr->qp_state - 1;

	bring_to(endpoint, before);
	CHECK_EQUAL(ibv_modify_qp(endpoint->qp, attr, mask_for(IBV_QPT_RC, attr->qp_state)),
		    EINVAL);
	CHECK_EQUAL(state_of(endpoint), before);
	bring_to(endpoint, IBV_QPS_RTS);
}

#define REFUSED(name, state, member, value) \
	CASE(refuses_##name) \
	{ \
		struct endpoint *endpoint = endpoint_open(&rc_shape); \
		struct ibv_qp_attr attr = attr_for(endpoint, state); \
\
		attr.member = (value); \
		check_refused(endpoint, &attr); \
	}

REFUSED(port_0, IBV_QPS_INIT, port_num, 0)
REFUSED(second_port, IBV_QPS_INIT, port_num, PORT + 1)
REFUSED(pkey_past_the_table, IBV_QPS_INIT, pkey_index, nic()->port.pkey_tbl_len)
REFUSED(mtu_0, IBV_QPS_RTR, path_mtu, 0)
REFUSED(mtu_above_the_ports, IBV_QPS_RTR, path_mtu, nic()->port.max_mtu + 1)
REFUSED(path_without_a_grh, IBV_QPS_RTR, ah_attr.is_global, 0)
REFUSED(source_gid_past_the_table, IBV_QPS_RTR, ah_attr.grh.sgid_index, nic()->port.gid_tbl_len)
REFUSED(too_many_reads_in, IBV_QPS_RTR, max_dest_rd_atomic, nic()->device.max_qp_rd_atom + 1)
REFUSED(too_many_reads_out, IBV_QPS_RTS, max_rd_atomic, nic()->device.max_qp_init_rd_atom + 1)
REFUSED(timeout_32, IBV_QPS_RTS, timeout, 32)

CASE(drained_uc_qp_takes_no_new_path)
{
	struct shape shape = rc_shape;
	struct endpoint *endpoint;
	struct ibv_qp_attr attr;

	shape.init.qp_type = IBV_QPT_UC;
	endpoint = pair_open(&shape);
	attr = attr_for(endpoint, IBV_QPS_SQD);
	CHECK_EQUAL(ibv_modify_qp(endpoint->qp, &attr, IBV_QP_STATE), 0);
	CHECK_EQUAL(ibv_modify_qp(endpoint->qp, &attr, IBV_QP_ACCESS_FLAGS), 0);
	CHECK_EQUAL(ibv_modify_qp(endpoint->qp, &attr, IBV_QP_AV), EINVAL);
}

CASE(refused_call_changes_no_attribute)
{
	struct endpoint *endpoint = endpoint_open(&rc_shape);
	struct ibv_qp_attr attr = attr_for(endpoint, IBV_QPS_RTS);
	int mask = mask_for(IBV_QPT_RC, IBV_QPS_RTS) | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER;

	bring_to(endpoint, IBV_QPS_RTR);
	attr.qp_access_flags = 0;
	attr.min_rnr_timer = 3;
	CHECK_EQUAL(ibv_modify_qp(endpoint->qp, &attr, mask | IBV_QP_QKEY), EINVAL);
	attr.timeout = 32;
	CHECK_EQUAL(ibv_modify_qp(endpoint->qp, &attr, mask), EINVAL);
	CHECK_EQUAL(query(endpoint).qp_access_flags & REMOTE_RIGHTS, REMOTE_RIGHTS);
	CHECK_EQUAL(query(endpoint).min_rnr_timer, rc_shape.attr.min_rnr_timer);
}

CASE(rights_change_in_rts_without_naming_a_state)
{
	struct endpoint *from = pair_open(&rc_shape);
	struct ibv_qp_attr attr = { .qp_access_flags = IBV_ACCESS_REMOTE_READ };

	CHECK_EQUAL(ibv_modify_qp(from->peer->qp, &attr, IBV_QP_ACCESS_FLAGS), 0);
	CHECK_EQUAL(state_of(from->peer), IBV_QPS_RTS);
	PERFORM(from, request_for(from, IBV_WR_RDMA_READ, SMALL), IBV_WC_SUCCESS);
	PERFORM(from, request_for(from, IBV_WR_RDMA_WRITE, SMALL), IBV_WC_REM_INV_REQ_ERR);
}

CASE(qkey_changes_in_rts)
{
	struct endpoint *from = pair_open(&ud_shape), *to = from->peer;
	struct request request = request_for(from, IBV_WR_SEND, SMALL);
	struct ibv_qp_attr attr = { .qkey = QKEY + 1 };
	uint64_t receive = receive_anything(to);

	CHECK_EQUAL(ibv_modify_qp(to->qp, &attr, IBV_QP_QKEY), 0);
	CHECK_EQUAL(query(to).qkey, attr.qkey);
	request.wr.wr.ud.remote_qkey = attr.qkey;
	post(from, request);
	EXPECT_RECEIVE(to, receive, IBV_WC_SUCCESS);
}

CASES(qp_serves_again_after_an_error_and_a_reset, transports)
{
	struct endpoint *from = pair_open(row->shape);

	send_to_peer(from);
	receive_anything(from);
	post_simple(from, IBV_WR_SEND, SMALL);
	bring_to(from, IBV_QPS_ERR);
	settle();
	bring_to(from, IBV_QPS_RESET);
	introduce(from, endpoint_open(row->shape));
	bring_to(from, IBV_QPS_RTS);
	bring_to(from->peer, IBV_QPS_RTS);
	send_to_peer(from);
	send_to_peer(from->peer);
}

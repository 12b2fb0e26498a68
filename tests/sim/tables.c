/* What the simulation can do. A new operation, type of QP or mistake is a row here. */
#include "tests/sim/sim.h"

#define PORT_ATTRS (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define PATH_ATTRS (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)

static const struct qp_kind qp_kinds[] = {
	{ "RC", IBV_QPT_RC, 4, .is_reliable = true,
	  .masks = { [IBV_QPS_INIT] = PORT_ATTRS | IBV_QP_ACCESS_FLAGS,
		     [IBV_QPS_RTR] = PATH_ATTRS | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		     [IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				     IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC } },
	{ "UD", IBV_QPT_UD, 1, .is_datagram = true,
	  .masks = { [IBV_QPS_INIT] = PORT_ATTRS | IBV_QP_QKEY, [IBV_QPS_RTS] = IBV_QP_SQ_PSN } },
};

static void apply_write(struct work *work, uint8_t *target)
{
	memcpy(target, work->data, work->local.length);
}

static void apply_read(struct work *work, uint8_t *target)
{
	memcpy(work->data, target, work->local.length);
}

static void apply_fetch_add(struct work *work, uint8_t *target)
{
	apply_read(work, target);
	*(uint64_t *)target += work->compare_add;
}

static void apply_compare_swap(struct work *work, uint8_t *target)
{
	apply_read(work, target);
	if (chance(50)) {
		work->compare_add = *(uint64_t *)target;
		*(uint64_t *)target = work->swap;
	} else {
		work->compare_add = *(uint64_t *)target ^ UINT64_C(1) << between(0, 63);
	}
}

#define RELIABLE BIT(IBV_QPT_RC)
#define CONNECTED RELIABLE
#define ANY (CONNECTED | BIT(IBV_QPT_UD))

static const struct work_kind work_kinds[] = {
	{ "SEND", IBV_WR_SEND, IBV_WC_SEND, ANY, IBV_WC_RECV },
	{ "SEND_IMM", IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, ANY, IBV_WC_RECV, .has_immediate = true },
	{ "WRITE", IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE, CONNECTED, .apply = apply_write },
	{ "WRITE_IMM", IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE, CONNECTED,
	  IBV_WC_RECV_RDMA_WITH_IMM, .has_immediate = true, .apply = apply_write },
	{ "READ", IBV_WR_RDMA_READ, IBV_WC_RDMA_READ, RELIABLE, .fetches = true,
	  .apply = apply_read },
	{ "FETCH_ADD", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD, RELIABLE, .fetches = true,
	  .is_atomic = true, .apply = apply_fetch_add },
	{ "COMPARE_SWAP", IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP, RELIABLE, .fetches = true,
	  .is_atomic = true, .apply = apply_compare_swap },
};

static bool touches_target(const struct work *work)
{
	return work->kind->apply && work->local.length;
}

static bool gathers(const struct work *work)
{
	return !work->kind->fetches && work->local.length && !(work->flags & IBV_SEND_INLINE);
}

static bool fills_receive(const struct work *work)
{
	return work->kind->arrival == IBV_WC_RECV && work->local.length;
}

static const struct mistake mistakes[] = {
	{ "bad rkey", touches_target, IBV_WC_REM_ACCESS_ERR, IBV_WC_LOC_ACCESS_ERR,
	  .rkey_damage = 1 },
	{ "out of bounds", touches_target, IBV_WC_REM_ACCESS_ERR, IBV_WC_LOC_ACCESS_ERR,
	  .address_damage = ARENA_LENGTH },
	{ "bad lkey", gathers, IBV_WC_LOC_PROT_ERR, .lkey_damage = 1 },
	{ "short receive", fills_receive, IBV_WC_REM_INV_REQ_ERR, IBV_WC_LOC_LEN_ERR,
	  .receive_shortfall = 1 },
};

#define PICK(table) (&(table)[between(0, ARRAY_SIZE(table) - 1)])

const struct qp_kind *pick_qp_kind(void)
{
	for (;;) {
		const struct qp_kind *kind = PICK(qp_kinds);

		if (chance(10 * kind->weight))
			return kind;
	}
}

const struct work_kind *pick_work_kind(const struct qp_kind *qp_kind)
{
	for (;;) {
		const struct work_kind *kind = PICK(work_kinds);

		if (kind->qp_types & BIT(qp_kind->type))
			return kind;
	}
}

const struct mistake *pick_mistake(void)
{
	return PICK(mistakes);
}

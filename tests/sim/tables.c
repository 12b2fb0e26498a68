/* What the simulation can do. A new operation, type of QP or mistake is a row here. */
#include "tests/sim/sim.h"

#define PORT_ATTRS (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define PATH_ATTRS (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)

#define RELIABLE_MASKS \
	{ \
		[IBV_QPS_INIT] = PORT_ATTRS | IBV_QP_ACCESS_FLAGS, \
		[IBV_QPS_RTR] = PATH_ATTRS | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER, \
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | \
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC \
	}

static const struct qp_kind qp_kinds[] = {
	{ "RC", IBV_QPT_RC, 5, .is_reliable = true, .masks = RELIABLE_MASKS },
	{ "XRC", IBV_QPT_XRC_SEND, 2, .is_reliable = true, .masks = RELIABLE_MASKS },
	{ "UC", IBV_QPT_UC, 2,
	  .masks = { [IBV_QPS_INIT] = PORT_ATTRS | IBV_QP_ACCESS_FLAGS,
		     [IBV_QPS_RTR] = PATH_ATTRS,
		     [IBV_QPS_RTS] = IBV_QP_SQ_PSN } },
	{ "UD", IBV_QPT_UD, 1, .is_datagram = true,
	  .masks = { [IBV_QPS_INIT] = PORT_ATTRS | IBV_QP_QKEY, [IBV_QPS_RTS] = IBV_QP_SQ_PSN } },
};

static void apply_write(struct work *work, uint8_t *target)
{
	memcpy(target, work->data, work->local.length);
}

static void apply_nothing(struct work *work, uint8_t *target)
{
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

#define RELIABLE (BIT(IBV_QPT_RC) | BIT(IBV_QPT_XRC_SEND))
#define CONNECTED (RELIABLE | BIT(IBV_QPT_UC))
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
	  .is_atomic = true, .is_word = true, .apply = apply_fetch_add },
	{ "COMPARE_SWAP", IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP, RELIABLE, .fetches = true,
	  .is_atomic = true, .is_word = true, .apply = apply_compare_swap },
	{ "ATOMIC_WRITE", WR_ATOMIC_WRITE, WC_ATOMIC_WRITE, RELIABLE, .is_word = true,
	  .apply = apply_write },
	{ "FLUSH", WR_FLUSH, WC_FLUSH, RELIABLE, .is_hollow = true, .apply = apply_nothing },
	{ "SEND_INV", IBV_WR_SEND_WITH_INV, IBV_WC_SEND, RELIABLE, IBV_WC_RECV },
	{ "BIND_1", IBV_WR_BIND_MW, IBV_WC_BIND_MW, CONNECTED, .window_type = IBV_MW_TYPE_1 },
	{ "BIND_2", IBV_WR_BIND_MW, IBV_WC_BIND_MW, CONNECTED, .window_type = IBV_MW_TYPE_2 },
	{ "LOCAL_INV", IBV_WR_LOCAL_INV, IBV_WC_LOCAL_INV, CONNECTED,
	  .window_type = IBV_MW_TYPE_2 },
};

static bool touches_target(const struct work *work)
{
	return work->kind->apply && work->local.length;
}

static bool gathers(const struct work *work)
{
	return !work->kind->fetches && !work->kind->is_hollow && work->local.length &&
	       !(work->flags & IBV_SEND_INLINE);
}

static bool fills_receive(const struct work *work)
{
	return work->kind->arrival == IBV_WC_RECV && work->local.length && !work->srq;
}

static bool follows_invalidation(const struct work *work)
{
	return touches_target(work) && work->generation;
}

static bool is_local(const struct work *work)
{
	return work->kind->window_type;
}

static const struct mistake mistakes[] = {
	{ "bad rkey", touches_target, IBV_WC_REM_ACCESS_ERR, IBV_WC_LOC_ACCESS_ERR,
	  .rkey_damage = 1 },
	{ "out of bounds", touches_target, IBV_WC_REM_ACCESS_ERR, IBV_WC_LOC_ACCESS_ERR,
	  .address_damage = ARENA_LENGTH },
	{ "bad lkey", gathers, IBV_WC_LOC_PROT_ERR, .lkey_damage = 1 },
	{ "short receive", fills_receive, IBV_WC_REM_INV_REQ_ERR, IBV_WC_LOC_LEN_ERR,
	  .receive_shortfall = 1 },
	{ "invalidated rkey", follows_invalidation, IBV_WC_REM_ACCESS_ERR, IBV_WC_LOC_ACCESS_ERR,
	  .uses_old_window = true },
	{ "bad key for a window", is_local, IBV_WC_MW_BIND_ERR, .lkey_damage = 1 },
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

		/* Local requests empty the pipeline, so they are rarer. */
		if (kind->qp_types & BIT(qp_kind->type) && (!kind->window_type || chance(30)))
			return kind;
	}
}

const struct mistake *pick_mistake(void)
{
	return PICK(mistakes);
}

/* Memory windows. Each lies over the whole of an end's target. */
#include "tests/sim/sim.h"

#define KEY_TAG 0xffU

static uint64_t target_address(const struct end *end)
{
	return end->node->arena.iova + end->target;
}

void windows_create(struct end *end)
{
	struct pd *pd = end->node->pd;
	struct window_binding binding = { .region_lkey = end->node->arena.windowed->lkey,
					  .access = REMOTE_RIGHTS | ACCESS_FLUSH_GLOBAL,
					  .address = target_address(end),
					  .length = TARGET_LENGTH };
	struct fault fault;

	for (int type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++)
		MUST(window_create(pd, type, &end->own[type]));
	for (unsigned int i = 0; i < end->lent_count; i++) {
		MUST(window_create(pd, IBV_MW_TYPE_2, &end->lent[i]));
		binding.window_key = end->lent[i]->rkey;
		binding.new_rkey = (uint32_t)random_bits();
		MUST(!window_bind(pd, qp_number(end->responder), &binding, &fault));
	}
}

void windows_destroy(struct end *end)
{
	for (int type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++)
		MUST(region_destroy(end->own[type]));
	for (unsigned int i = 0; i < end->lent_count; i++)
		MUST(region_destroy(end->lent[i]));
}

uint32_t key_for(const struct end *end, const struct work *work)
{
	const struct end *peer = end->peer;

	if (work->mistake && work->mistake->uses_old_window)
		return peer->lent[work->generation - 1]->rkey;
	return work->uses_window ? peer->lent[work->generation]->rkey
				 : peer->node->arena.region->rkey;
}

/* The last request before `limit` that acts on the end's own window of that type, or NULL. */
static const struct work *last_on_window(const struct end *end, const struct work *limit, int type)
{
	while (limit > end->work)
		if ((--limit)->kind->window_type == type)
			return limit;
	return NULL;
}

static uint32_t key_after(const struct end *end, const struct work *bind)
{
	return (end->own[bind->kind->window_type]->rkey & ~KEY_TAG) | (bind->immediate & KEY_TAG);
}

void name_window(const struct end *end, const struct work *work, struct named_objects *named,
		 struct ibv_send_wr *wr)
{
	uint32_t damage = work->mistake ? work->mistake->lkey_damage : 0;
	int type = work->kind->window_type;

	if (work->kind->opcode == IBV_WR_LOCAL_INV) {
		wr->invalidate_rkey = key_after(end, last_on_window(end, work, type)) ^ damage;
		return;
	}
	named->mw.rkey = end->own[type]->rkey;
	named->mr.lkey = end->node->arena.windowed->lkey ^ damage;
	wr->bind_mw.mw = &named->mw;
	wr->bind_mw.rkey = key_after(end, work);
	wr->bind_mw.bind_info = (struct ibv_mw_bind_info){ &named->mr, target_address(end),
							   TARGET_LENGTH, IBV_ACCESS_REMOTE_READ };
}

static bool admits(const struct end *end, const struct qp *qp, uint32_t key)
{
	struct access access = { key, IBV_ACCESS_REMOTE_READ, target_address(end), TARGET_LENGTH,
				 qp_number(qp) };
	struct fault fault;

	return access_check(end->node->pd, &access, &fault);
}

void windows_check(const struct end *end)
{
	for (unsigned int i = 0; i < end->lent_count; i++)
		REQUIRE(admits(end, end->responder, end->lent[i]->rkey) == (i >= end->invalidated),
			"lent window %u is wrong after %u invalidations", i, end->invalidated);
	for (int type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		const struct work *last = last_on_window(end, end->work + end->succeeded, type);
		bool is_bound = last && last->kind->opcode == IBV_WR_BIND_MW;

		REQUIRE(admits(end, end->qp,
			       is_bound ? key_after(end, last) : end->own[type]->rkey) == is_bound,
			"a window of type %d is not as its last request left it", type);
	}
}

/* Memory windows, and invalidation from either side. */
#include "tests/verbs/fixture/work.h"

enum {
	START = 64,
	LENGTH = 128,
	TAG = 0x3c,
	BINDABLE = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND
};

DESTRUCTOR(dealloc_mw)

/* `owner` offers part of its memory to `user`, through an MR that has no remote right itself. */
struct offer {
	struct endpoint *owner, *user;
	struct ibv_mw *mw;
	struct ibv_mw_bind_info info;
};

static struct ibv_mr *region(const struct offer *offer, struct ibv_pd *pd, unsigned int access)
{
	return make_mr(pd, offer->owner->memory, START + 2 * LENGTH, access);
}

static struct offer offer_open(enum ibv_mw_type type)
{
	struct endpoint *owner = pair_open(&rc_shape);
	struct offer offer = { owner, owner->peer };

	offer.info = (struct ibv_mw_bind_info){ region(&offer, owner->pd, BINDABLE),
						owner->card.address + START, LENGTH,
						IBV_ACCESS_REMOTE_WRITE };
	offer.mw = own(ibv_alloc_mw(owner->pd, type), call_dealloc_mw);
	return offer;
}

/* The same window, from another connection of its PD. */
static struct offer through_other_qp(struct offer offer)
{
	struct shape shape = rc_shape;

	shape.pd = offer.owner->pd;
	offer.owner = unequal_pair_open(&shape, &rc_shape);
	offer.user = offer.owner->peer;
	return offer;
}

static struct request bind_request(const struct offer *offer)
{
	struct request request = request_for(offer->owner, IBV_WR_BIND_MW, 0);

	request.wr.bind_mw.mw = offer->mw;
	request.wr.bind_mw.rkey = (offer->mw->rkey & ~0xffU) | TAG;
	request.wr.bind_mw.bind_info = offer->info;
	return request;
}

/* Returns the new key. */
static uint32_t bind_window(const struct offer *offer, enum ibv_wc_status status)
{
	struct request request = bind_request(offer);
	struct ibv_mw_bind bind = { request.wr.wr_id, IBV_SEND_SIGNALED, offer->info };
	struct ibv_wc wc;

	if (offer->mw->type == IBV_MW_TYPE_1)
		CHECK_EQUAL(ibv_bind_mw(offer->owner->qp, offer->mw, &bind), 0);
	else
		post(offer->owner, request);
	wc = EXPECT_SEND(offer->owner, bind.wr_id, status);
	CHECK(status || wc.opcode == IBV_WC_BIND_MW);
	return offer->mw->type == IBV_MW_TYPE_1 ? offer->mw->rkey : request.wr.bind_mw.rkey;
}

static void use(const struct offer *offer, uint32_t key, enum ibv_wc_status status)
{
	struct request request = request_for(offer->user, IBV_WR_RDMA_WRITE, LENGTH);

	aim(&request, offer->info.addr, key);
	PERFORM(offer->user, request, status);
}

static struct request invalidation(struct endpoint *from, enum ibv_wr_opcode opcode, uint32_t key)
{
	struct request request = request_for(from, opcode, 0);

	request.wr.invalidate_rkey = key;
	return request;
}

static const struct {
	const char *name;
	enum ibv_mw_type type;
} types[] = { { "1", IBV_MW_TYPE_1 }, { "2", IBV_MW_TYPE_2 } };

CASES(window_admits_its_range_and_holds_its_region, types)
{
	struct offer offer = offer_open(row->type);
	uint32_t key = bind_window(&offer, IBV_WC_SUCCESS);

	use(&offer, key, IBV_WC_SUCCESS);
	CHECK(holds_pattern(offer.owner->memory + START, LENGTH, offer.user->card.pattern, 0));
	offer.info.addr++;
	use(&offer, key, IBV_WC_REM_ACCESS_ERR);
	CHECK(is_untouched(offer.owner, START + LENGTH));
	CHECK_EQUAL(destroy(offer.owner->qp), 0);
	CHECK_EQUAL(destroy(offer.info.mr), EBUSY);
	CHECK_EQUAL(ibv_rereg_mr(offer.info.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0),
		    IBV_REREG_MR_ERR_CMD);
}

CASES(window_has_only_its_own_rights, types)
{
	struct offer offer = offer_open(row->type);

	offer.info.mw_access_flags = IBV_ACCESS_REMOTE_READ;
	use(&offer, bind_window(&offer, IBV_WC_SUCCESS), IBV_WC_REM_ACCESS_ERR);
}

CASES(unbound_or_freed_window_admits_nothing, types)
{
	struct offer offer = offer_open(row->type);
	uint32_t key;

	use(&offer, offer.mw->rkey, IBV_WC_REM_ACCESS_ERR);
	offer = offer_open(row->type);
	key = bind_window(&offer, IBV_WC_SUCCESS);
	CHECK_EQUAL(destroy(offer.mw), 0);
	use(&offer, key, IBV_WC_REM_ACCESS_ERR);
}

CASES(only_type_1_serves_other_qps, types)
{
	struct offer offer = offer_open(row->type), other = through_other_qp(offer);

	use(&other, bind_window(&offer, IBV_WC_SUCCESS),
	    row->type == IBV_MW_TYPE_1 ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
}

CASE(type_1_is_rebound_from_any_qp_and_unbound_by_length_0)
{
	struct offer offer = offer_open(IBV_MW_TYPE_1), other = through_other_qp(offer);
	uint32_t old = bind_window(&offer, IBV_WC_SUCCESS);

	use(&offer, bind_window(&other, IBV_WC_SUCCESS), IBV_WC_SUCCESS);
	use(&offer, old, IBV_WC_REM_ACCESS_ERR);
	other.info.length = 0;
	use(&other, bind_window(&other, IBV_WC_SUCCESS), IBV_WC_REM_ACCESS_ERR);
	CHECK_EQUAL(destroy(offer.info.mr), 0);
}

CASE(type_2_may_count_from_zero)
{
	struct offer offer = offer_open(IBV_MW_TYPE_2);
	uint32_t key;

	offer.info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	key = bind_window(&offer, IBV_WC_SUCCESS);
	offer.info.addr = 0;
	use(&offer, key, IBV_WC_SUCCESS);
	CHECK(holds_pattern(offer.owner->memory + START, LENGTH, offer.user->card.pattern, 0));
}

static const struct {
	const char *name;
	unsigned int region_access;
	uint64_t length;
	bool other_pd, twice;
} bad_binds[] = {
	{ "outside", BINDABLE, 2 * LENGTH + 1 },
	{ "empty", BINDABLE, 0 },
	{ "no_bind_right", ALL_RIGHTS, LENGTH },
	{ "no_local_write", IBV_ACCESS_MW_BIND, LENGTH },
	{ "other_pd", BINDABLE, LENGTH, .other_pd = true },
	{ "bound_already", BINDABLE, LENGTH, .twice = true },
};

CASES(bad_bind_fails_its_qp_even_unsignalled, bad_binds)
{
	struct offer offer = offer_open(IBV_MW_TYPE_2);
	struct request request;

	if (row->twice)
		bind_window(&offer, IBV_WC_SUCCESS);
	offer.info.mr = region(&offer, row->other_pd ? offer.user->pd : offer.owner->pd,
			       row->region_access);
	offer.info.length = row->length;
	request = bind_request(&offer);
	request.wr.send_flags = 0;
	PERFORM(offer.owner, request, IBV_WC_MW_BIND_ERR);
	CHECK_EQUAL(state_of(offer.owner), IBV_QPS_ERR);
}

CASE(misuse_is_refused)
{
	struct offer offer = offer_open(IBV_MW_TYPE_2);
	struct ibv_pd *pd = make_pd(nic()->context);

	CHECK_EQUAL(ibv_bind_mw(offer.owner->qp, offer.mw,
				&(struct ibv_mw_bind){ .bind_info = offer.info }),
		    EINVAL);
	CHECK_FAILS(ibv_alloc_mw(pd, 3), EINVAL);
	offer.mw = own(ibv_alloc_mw(pd, IBV_MW_TYPE_2), call_dealloc_mw);
	CHECK_EQUAL(destroy(pd), EBUSY);
	bind_window(&offer, IBV_WC_MW_BIND_ERR);
}

CASE(local_invalidation_ends_access_and_allows_a_new_bind)
{
	struct offer offer = offer_open(IBV_MW_TYPE_2);
	uint32_t key = 0;

	for (int i = 0; i < 2; i++) {
		key = bind_window(&offer, IBV_WC_SUCCESS);
		use(&offer, key, IBV_WC_SUCCESS);
		CHECK_EQUAL(PERFORM(offer.owner, invalidation(offer.owner, IBV_WR_LOCAL_INV, key),
				    IBV_WC_SUCCESS)
				    .opcode,
			    IBV_WC_LOCAL_INV);
	}
	use(&offer, key, IBV_WC_REM_ACCESS_ERR);
}

CASE(send_with_invalidate_names_the_key_and_ends_access)
{
	struct offer offer = offer_open(IBV_MW_TYPE_2);
	uint32_t key = bind_window(&offer, IBV_WC_SUCCESS);
	uint64_t receive = receive_anything(offer.owner);
	struct ibv_wc wc;

	PERFORM(offer.user, invalidation(offer.user, IBV_WR_SEND_WITH_INV, key), IBV_WC_SUCCESS);
	wc = EXPECT_RECEIVE(offer.owner, receive, IBV_WC_SUCCESS);
	CHECK_EQUAL(wc.wc_flags, IBV_WC_WITH_INV);
	CHECK_EQUAL(wc.invalidated_rkey, key);
	use(&offer, key, IBV_WC_REM_ACCESS_ERR);
}

static const struct bad_key {
	const char *name;
	enum ibv_mw_type type;
	uint32_t damage;
	bool other_qp, of_region;
} bad_keys[] = {
	{ "wrong_tag", IBV_MW_TYPE_2, 1 },
	{ "type_1", IBV_MW_TYPE_1 },
	{ "other_qp", IBV_MW_TYPE_2, .other_qp = true },
	{ "region", IBV_MW_TYPE_2, .of_region = true },
};

static uint32_t open_with_bad_key(const struct bad_key *row, struct offer *offer)
{
	uint32_t key;

	*offer = offer_open(row->type);
	key = bind_window(offer, IBV_WC_SUCCESS) ^ row->damage;
	if (row->other_qp)
		*offer = through_other_qp(*offer);
	return row->of_region ? offer->info.mr->rkey : key;
}

CASES(local_invalidation_fails, bad_keys)
{
	struct offer offer;
	uint32_t key = open_with_bad_key(row, &offer);

	PERFORM(offer.owner, invalidation(offer.owner, IBV_WR_LOCAL_INV, key), IBV_WC_MW_BIND_ERR);
}

CASES(send_with_invalidate_fails_only_its_receiver, bad_keys)
{
	struct offer offer;
	uint32_t key = open_with_bad_key(row, &offer);
	uint64_t receive = receive_anything(offer.owner);

	PERFORM(offer.user, invalidation(offer.user, IBV_WR_SEND_WITH_INV, key), IBV_WC_SUCCESS);
	EXPECT_RECEIVE(offer.owner, receive, IBV_WC_REM_INV_REQ_ERR);
	CHECK_EQUAL(state_of(offer.owner), IBV_QPS_ERR);
}

/* Re-registration, parent domains, device memory and on-demand paging. */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/verbs/fixture/work.h"

enum {
	LENGTH = 4096,
	ON_DEMAND = ALL_RIGHTS | IBV_ACCESS_ON_DEMAND
};

DESTRUCTOR(dealloc_pd)
DESTRUCTOR(dealloc_td)
DESTRUCTOR(dereg_mr)
DESTRUCTOR(free_dm)

static void access_at(struct endpoint *from, enum ibv_wr_opcode opcode, uint64_t address,
		      const struct ibv_mr *mr, enum ibv_wc_status status)
{
	struct request request = request_for(from, opcode, SMALL);

	aim(&request, address, mr->rkey);
	PERFORM(from, request, status);
}

static void write_at(struct endpoint *from, const void *at, const struct ibv_mr *mr,
		     enum ibv_wc_status status)
{
	access_at(from, IBV_WR_RDMA_WRITE, (uintptr_t)at, mr, status);
	CHECK(status || holds_pattern(at, SMALL, from->card.pattern, 0));
}

CASE(rereg_moves_a_region)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	void *memory = make_memory(LENGTH);

	CHECK_EQUAL(ibv_rereg_mr(to->mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, memory, LENGTH, 0),
		    0);
	CHECK(to->mr->addr == memory && to->mr->length == LENGTH);
	write_at(from, memory, to->mr, IBV_WC_SUCCESS);
	write_at(from, to->memory, to->mr, IBV_WC_REM_ACCESS_ERR);
}

CASE(rereg_changes_the_pd_and_the_rights)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	struct ibv_pd *pd = make_pd(nic()->context);
	struct ibv_mr *mr = make_mr(pd, to->memory, LENGTH, 0);

	CHECK_EQUAL(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD | IBV_REREG_MR_CHANGE_ACCESS, to->pd,
				 NULL, 0, ALL_RIGHTS),
		    0);
	CHECK_EQUAL(destroy(pd), 0);
	write_at(from, to->memory, mr, IBV_WC_SUCCESS);
	CHECK_EQUAL(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0), 0);
	write_at(from, to->memory, mr, IBV_WC_REM_ACCESS_ERR);
}

CASE(failed_rereg_changes_nothing)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	void *memory = make_memory(LENGTH);

	CHECK_EQUAL(mprotect(memory, LENGTH, PROT_READ), 0);
	CHECK_EQUAL(ibv_rereg_mr(to->mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, memory, LENGTH, 0),
		    IBV_REREG_MR_ERR_CMD);
	CHECK_EQUAL(ibv_rereg_mr(to->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				 IBV_ACCESS_REMOTE_WRITE),
		    IBV_REREG_MR_ERR_CMD);
	write_at(from, to->memory, to->mr, IBV_WC_SUCCESS);
}

CASE(parent_domain_stands_for_its_pd_and_holds_its_parts)
{
	struct ibv_context *context = nic()->context;
	struct ibv_parent_domain_init_attr attr = { make_pd(context) };
	struct shape shape = rc_shape;
	struct endpoint *from, *to;

	attr.td = own(ibv_alloc_td(context, &(struct ibv_td_init_attr){ 0 }), call_dealloc_td);
	shape.pd = own(ibv_alloc_parent_domain(context, &attr), call_dealloc_pd);
	CHECK_EQUAL(destroy(attr.pd), EBUSY);
	CHECK_EQUAL(destroy(attr.td), EBUSY);
	from = unequal_pair_open(&rc_shape, &shape);
	to = from->peer;
	CHECK_EQUAL(destroy(shape.pd), EBUSY);
	write_at(from, to->memory, make_mr(attr.pd, to->memory, LENGTH, ALL_RIGHTS),
		 IBV_WC_SUCCESS);
	attr.pd = NULL;
	CHECK_FAILS(ibv_alloc_parent_domain(context, &attr), EINVAL);
}

static struct ibv_dm *try_dm(size_t length)
{
	return ibv_alloc_dm(nic()->context, &(struct ibv_alloc_dm_attr){ length });
}

CASE(device_memory_is_reached_by_copies_and_by_offsets)
{
	struct endpoint *from = pair_open(&rc_shape);
	struct ibv_dm *dm = own(try_dm(LENGTH), call_free_dm);
	struct ibv_mr *mr =
		own(ibv_reg_dm_mr(from->peer->pd, dm, 64, 64, ALL_RIGHTS | IBV_ACCESS_ZERO_BASED),
		    call_dereg_mr);
	uint8_t bytes[SMALL];

	access_at(from, IBV_WR_RDMA_WRITE, 8, mr, IBV_WC_SUCCESS);
	CHECK_EQUAL(ibv_memcpy_from_dm(bytes, dm, 72, SMALL), 0);
	CHECK(holds_pattern(bytes, SMALL, from->card.pattern, 0));
	CHECK_EQUAL(ibv_memcpy_to_dm(dm, 64, from->peer->memory, SMALL), 0);
	access_at(from, IBV_WR_RDMA_READ, 0, mr, IBV_WC_SUCCESS);
	CHECK(got_exactly(from, SMALL));
	access_at(from, IBV_WR_RDMA_READ, 64, mr, IBV_WC_REM_ACCESS_ERR);
	CHECK_EQUAL(destroy(dm), EBUSY);
}

CASE(device_memory_has_its_limits)
{
	struct ibv_pd *pd = make_pd(nic()->context);
	struct ibv_device_attr_ex device;
	uint8_t bytes[SMALL] = { 0 };
	struct ibv_dm *dm;

	CHECK_EQUAL(ibv_query_device_ex(nic()->context, NULL, &device), 0);
	CHECK_FAILS(try_dm(device.max_dm_size + 1), EINVAL);
	dm = own(try_dm(device.max_dm_size), call_free_dm);
	CHECK_FAILS(try_dm(SMALL), ENOMEM);
	CHECK_EQUAL(ibv_memcpy_to_dm(dm, device.max_dm_size - 4, bytes, SMALL), EFAULT);
	CHECK_EQUAL(ibv_memcpy_to_dm(dm, 1, bytes, SMALL), EINVAL);
	CHECK_FAILS(ibv_reg_dm_mr(pd, dm, 0, SMALL, ALL_RIGHTS), EINVAL);
	CHECK_FAILS(ibv_reg_dm_mr(pd, dm, 1, device.max_dm_size, IBV_ACCESS_ZERO_BASED), EINVAL);
	CHECK_EQUAL(destroy(dm), 0);
	own(try_dm(SMALL), call_free_dm);
}

CASE(on_demand_region_follows_the_mappings)
{
	struct endpoint *from = pair_open(&rc_shape);
	void *memory = make_memory(LENGTH);
	struct ibv_mr *mr;

	CHECK_EQUAL(mprotect(memory, LENGTH, PROT_NONE), 0);
	mr = make_mr(from->peer->pd, memory, LENGTH, ON_DEMAND);
	CHECK(mmap(memory, LENGTH, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		   -1, 0) == memory);
	write_at(from, memory, mr, IBV_WC_SUCCESS);
	CHECK_EQUAL(mprotect(memory, LENGTH, PROT_READ), 0);
	write_at(from, memory, mr, IBV_WC_REM_ACCESS_ERR);
}

static const struct {
	const char *name;
	uint64_t address;
} nowhere[] = { { "null", 0 },
		{ "non_canonical", UINT64_C(0x00ab) << 48 },
		{ "kernel", UINT64_MAX - 4095 } };

CASES(implicit_region_has_all_memory_and_survives_an_address_without_any, nowhere)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct endpoint *from = pair_open(&rc_shape);
		struct ibv_mr *mr = make_mr(from->peer->pd, NULL, SIZE_MAX, ON_DEMAND);

		write_at(from, make_memory(LENGTH), mr, IBV_WC_SUCCESS);
		access_at(from, opcodes[i], row->address, mr, IBV_WC_REM_ACCESS_ERR);
	}
}

static int advise(struct ibv_pd *pd, const struct ibv_mr *mr, enum ibv_advise_mr_advice advice,
		  uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, length, mr->lkey };

	return ibv_advise_mr(pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1);
}

static bool is_resident(void *page)
{
	unsigned char state = 0;

	CHECK_EQUAL(mincore(page, 1, &state), 0);
	return state & 1;
}

CASE(advice_brings_pages_in_or_says_why_not)
{
	const enum ibv_advise_mr_advice write = IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	struct ibv_pd *pd = make_pd(nic()->context);
	void *memory = make_memory(LENGTH);
	struct ibv_mr *mr = make_mr(pd, memory, LENGTH, ON_DEMAND);

	CHECK_EQUAL(advise(pd, mr, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, LENGTH), 0);
	CHECK(!is_resident(memory));
	CHECK_EQUAL(advise(pd, mr, write, LENGTH), 0);
	CHECK(is_resident(memory));
	CHECK_EQUAL(advise(pd, mr, write, LENGTH + 1), EFAULT);
	CHECK_EQUAL(advise(pd, &(struct ibv_mr){ 0 }, write, LENGTH), ENOENT);
	CHECK_EQUAL(advise(make_pd(nic()->context), mr, write, LENGTH), EPERM);
	CHECK_EQUAL(advise(pd, make_mr(pd, memory, LENGTH, IBV_ACCESS_ON_DEMAND), write, LENGTH),
		    EPERM);
	CHECK_EQUAL(advise(pd, make_mr(pd, memory, LENGTH, ALL_RIGHTS), write, LENGTH), EINVAL);
	CHECK_EQUAL(mprotect(memory, LENGTH, PROT_NONE), 0);
	CHECK_EQUAL(advise(pd, mr, write, LENGTH), EFAULT);
}

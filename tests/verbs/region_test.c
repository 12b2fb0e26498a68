/* Registering memory, and the addresses by which it is then known. */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/verbs/fixture/work.h"

CASE(remote_changes_need_local_write)
{
	struct ibv_pd *pd = make_pd(nic()->context);
	void *memory = make_memory(SMALL);

	CHECK_FAILS(ibv_reg_mr(pd, memory, SMALL, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	CHECK_FAILS(ibv_reg_mr(pd, memory, SMALL, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	make_mr(pd, memory, SMALL, IBV_ACCESS_REMOTE_READ);
}

CASE(empty_region_registers_and_admits_no_byte)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	struct request request = request_for(from, IBV_WR_RDMA_WRITE, 1);

	aim(&request, to->card.address, make_mr(to->pd, to->memory, 0, ALL_RIGHTS)->rkey);
	PERFORM(from, request, IBV_WC_REM_ACCESS_ERR);
}

CASE(every_page_must_be_there)
{
	size_t page = sysconf(_SC_PAGESIZE);
	struct ibv_pd *pd = make_pd(nic()->context);
	uint8_t *memory = make_memory(3 * page);

	CHECK_EQUAL(mprotect(memory + page, page, PROT_NONE), 0);
	CHECK_FAILS(ibv_reg_mr(pd, memory, 3 * page, 0), EFAULT);
	CHECK_EQUAL(munmap(memory + page, page), 0);
	CHECK_FAILS(ibv_reg_mr(pd, memory, 3 * page, 0), EFAULT);
	CHECK_FAILS(ibv_reg_mr(pd, memory + page - 1, 2, ALL_RIGHTS), EFAULT);
	CHECK_FAILS(ibv_reg_mr(pd, NULL, 1, 0), EFAULT);
	CHECK_FAILS(ibv_reg_mr(pd, memory, SIZE_MAX, 0), EINVAL);
	make_mr(pd, memory + 1, page - 1, ALL_RIGHTS);
}

CASE(read_only_memory_can_be_sent_and_read_but_not_offered_for_writing)
{
	static const char text[] = "constant";
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	struct ibv_mr *mr = make_mr(from->pd, (void *)text, sizeof(text), IBV_ACCESS_REMOTE_READ);
	struct request write = request_for(from, IBV_WR_RDMA_WRITE, sizeof(text));
	struct request read = request_for(to, IBV_WR_RDMA_READ, sizeof(text));

	CHECK_FAILS(ibv_reg_mr(from->pd, (void *)text, sizeof(text), IBV_ACCESS_LOCAL_WRITE),
		    EFAULT);
	write.sge = (struct ibv_sge){ (uintptr_t)text, sizeof(text), mr->lkey };
	PERFORM(from, write, IBV_WC_SUCCESS);
	read.sge.addr += sizeof(text);
	aim(&read, (uintptr_t)text, mr->rkey);
	PERFORM(to, read, IBV_WC_SUCCESS);
	CHECK(!memcmp(to->memory, "constant\0constant", 2 * sizeof(text)));
}

CASE(windows_need_writable_pages)
{
	static const char text[] = "constant";

	CHECK_FAILS(
		ibv_reg_mr(make_pd(nic()->context), (void *)text, sizeof(text), IBV_ACCESS_MW_BIND),
		EFAULT);
}

CASE(iova_must_have_the_same_offset_in_its_page)
{
	size_t page = sysconf(_SC_PAGESIZE);
	struct ibv_pd *pd = make_pd(nic()->context);
	uint8_t *memory = make_memory(page);

	CHECK_FAILS(ibv_reg_mr_iova2(pd, memory + 8, 100, page, ALL_RIGHTS), EINVAL);
	make_mr_at(pd, memory + 8, 100, page + 8, ALL_RIGHTS);
}

CASE(relaxed_ordering_is_accepted_and_regions_may_overlap)
{
	struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
	struct ibv_mr *mr =
		make_mr(to->pd, to->memory, 100, ALL_RIGHTS | IBV_ACCESS_RELAXED_ORDERING);
	struct request request = request_for(from, IBV_WR_RDMA_WRITE, 100);

	CHECK(mr->addr == to->memory && mr->length == 100 && mr->pd == to->pd);
	CHECK_EQUAL(destroy(to->mr), 0);
	aim(&request, to->card.address, mr->rkey);
	PERFORM(from, request, IBV_WC_SUCCESS);
	CHECK(got_exactly(to, 100));
}

static const struct {
	const char *name;
	uint64_t iova;
} bases[] = { { "zero", 0 }, { "high", UINT64_C(0xfedcba9876540000) } };

static struct ibv_mr *register_at(const struct endpoint *endpoint, uint64_t iova)
{
	return make_mr_at(endpoint->pd, endpoint->memory, endpoint->shape.memory_size, iova,
			  ALL_RIGHTS);
}

CASES(iova_is_the_address_for_both_keys, bases)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };
	const size_t near = 16, far = 5000;

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct endpoint *from = pair_open(&rc_shape), *to = from->peer;
		struct request request = request_for(from, opcodes[i], SMALL);
		struct ibv_mr *remote = register_at(to, row->iova);

		receive_into(to, (struct ibv_sge){ row->iova + far, SMALL, remote->lkey });
		request.sge.addr = row->iova + near;
		request.sge.lkey = register_at(from, row->iova)->lkey;
		aim(&request, row->iova + far, remote->rkey);
		PERFORM(from, request, IBV_WC_SUCCESS);
		if (writes_local_memory(opcodes[i]))
			CHECK(holds_pattern(from->memory + near, SMALL, to->card.pattern, far));
		else
			CHECK(holds_pattern(to->memory + far, SMALL, from->card.pattern, near));
	}
}

CASES(virtual_address_means_nothing_to_a_region_with_an_iova, bases)
{
	struct endpoint *from = pair_open(&rc_shape);
	struct request request = request_for(from, IBV_WR_RDMA_WRITE, SMALL);

	aim(&request, from->remote.address, register_at(from->peer, row->iova)->rkey);
	PERFORM(from, request, IBV_WC_REM_ACCESS_ERR);

	from = pair_open(&rc_shape);
	request = request_for(from, IBV_WR_RDMA_WRITE, SMALL);
	request.sge.lkey = register_at(from, row->iova)->lkey;
	PERFORM(from, request, IBV_WC_LOC_PROT_ERR);
}

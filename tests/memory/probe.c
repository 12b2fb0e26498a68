#include "tests/memory/probe.h"

struct probe probe_register(void *memory, size_t length)
{
	struct endpoint *peer = pair_open(&rc_shape);

	fill_pattern(memory, length, OLD);
	record_stderr();
	return (struct probe){ peer, make_mr(peer->peer->pd, memory, length, ALL_RIGHTS), memory };
}

static struct request request_at(const struct probe *probe, enum ibv_wr_opcode opcode,
				 size_t offset, uint32_t length)
{
	struct request request = request_for(probe->peer, opcode, length);

	aim(&request, (uintptr_t)probe->mr->addr + offset, probe->mr->rkey);
	return request;
}

void probe_write(const struct probe *probe, size_t offset, enum ibv_wc_status status)
{
	fill_pattern(probe->peer->memory, PROBED, WRITTEN);
	PERFORM(probe->peer, request_at(probe, IBV_WR_RDMA_WRITE, offset, PROBED), status);
}

uint64_t probe_add(const struct probe *probe, size_t offset, uint64_t addend)
{
	struct request request = request_at(probe, IBV_WR_ATOMIC_FETCH_AND_ADD, offset, SMALL);

	request.wr.wr.atomic.compare_add = addend;
	PERFORM(probe->peer, request, IBV_WC_SUCCESS);
	return *(const uint64_t *)(const void *)probe->peer->memory;
}

bool probe_reads(const struct probe *probe, size_t offset, uint32_t pattern, size_t pattern_offset)
{
	memset(probe->peer->memory, 0, PROBED);
	PERFORM(probe->peer, request_at(probe, IBV_WR_RDMA_READ, offset, PROBED), IBV_WC_SUCCESS);
	return holds_pattern(probe->peer->memory, PROBED, pattern, pattern_offset);
}

void check_old_pages_serve(const struct probe *probe, size_t offset)
{
	uint64_t word;

	CHECK(probe_reads(probe, offset, OLD, offset));
	word = probe_add(probe, offset / SMALL * SMALL, 5);
	CHECK_EQUAL(probe_add(probe, offset / SMALL * SMALL, 0), word + 5);
	probe_write(probe, offset, IBV_WC_SUCCESS);
	CHECK(probe_reads(probe, offset, WRITTEN, 0));
}

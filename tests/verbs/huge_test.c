/* The largest message there is, in little memory: all but its ends are views of one window. */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/verbs/fixture/work.h"

#define LARGEST (UINT32_C(1) << 31)
#define WINDOW (UINT32_C(1) << 20)
#define LAST_WINDOW (LARGEST - WINDOW)

static const size_t distinct_windows[] = { 0, WINDOW, LAST_WINDOW };

static struct ibv_mr *make_huge_mr(const struct endpoint *endpoint)
{
	uint8_t *memory = make_memory(LARGEST);
	int window = memfd_create("window", MFD_CLOEXEC);

	CHECK_EQUAL(ftruncate(window, WINDOW), 0);
	for (size_t offset = WINDOW; offset < LAST_WINDOW; offset += WINDOW)
		CHECK(mmap(memory + offset, WINDOW, PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_FIXED | MAP_POPULATE, window, 0) != MAP_FAILED);
	close(window);
	return make_mr(endpoint->pd, memory, LARGEST, ALL_RIGHTS);
}

static void fill_windows(const struct ibv_mr *mr, uint32_t pattern)
{
	for (size_t i = 0; i < ARRAY_SIZE(distinct_windows); i++)
		fill_pattern((uint8_t *)mr->addr + distinct_windows[i], WINDOW, pattern + i);
}

static void check_windows(const struct ibv_mr *mr, uint32_t pattern)
{
	for (size_t i = 0; i < ARRAY_SIZE(distinct_windows); i++)
		CHECK(holds_pattern((uint8_t *)mr->addr + distinct_windows[i], WINDOW, pattern + i,
				    0));
}

static struct ibv_wc move_all(struct endpoint *from, enum ibv_wr_opcode opcode,
			      const struct ibv_mr *local, const struct ibv_mr *remote)
{
	struct request request = request_for(from, opcode, LARGEST);

	request.sge = (struct ibv_sge){ (uintptr_t)local->addr, LARGEST, local->lkey };
	aim(&request, (uintptr_t)remote->addr, remote->rkey);
	post(from, request);
	/* Patience is meant for small messages, and a sanitizer makes this one slow. */
	for (int i = 0; i < 10; i++) {
		struct ibv_wc wc;

		if (await_completion(from->send_cq, &wc) == 1)
			return wc;
	}
	suite_fail(__FILE__, __LINE__, "no completion");
}

CASE(two_gib_are_written_and_read_and_a_byte_more_is_refused)
{
	struct shape shape = rc_shape;
	struct ibv_mr *local, *remote;
	struct ibv_sge too_much[2];
	struct request request;
	struct endpoint *from;
	struct ibv_wc wc;
	uint64_t receive;

	CHECK_EQUAL(nic()->port.max_msg_sz, LARGEST);
	shape.attr.path_mtu = nic()->port.active_mtu;
	from = pair_open(&shape);
	local = make_huge_mr(from);
	remote = make_huge_mr(from->peer);

	fill_windows(local, 100);
	receive = receive_anything(from->peer);
	wc = move_all(from, IBV_WR_RDMA_WRITE_WITH_IMM, local, remote);
	CHECK_EQUAL(wc.status, IBV_WC_SUCCESS);
	CHECK_EQUAL(EXPECT_RECEIVE(from->peer, receive, IBV_WC_SUCCESS).byte_len, LARGEST);
	check_windows(remote, 100);

	fill_windows(remote, 200);
	wc = move_all(from, IBV_WR_RDMA_READ, local, remote);
	CHECK_EQUAL(wc.status, IBV_WC_SUCCESS);
	CHECK_EQUAL(wc.byte_len, LARGEST);
	check_windows(local, 200);

	too_much[0] = (struct ibv_sge){ (uintptr_t)local->addr, LARGEST, local->lkey };
	too_much[1] = sge_in(from, 0, 1);
	request = request_for(from, IBV_WR_SEND, 0);
	request.wr.sg_list = too_much;
	request.wr.num_sge = 2;
	PERFORM(from, request, IBV_WC_LOC_LEN_ERR);
}

/* An MR keeps the pages that were registered, whatever the program maps at their address. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "tests/memory/probe.h"

#define PAGE ((size_t)getpagesize())
#define LENGTH (16 * PAGE)
#define BOTH (PROT_READ | PROT_WRITE)

static uint8_t *map_at(void *address, size_t length, int flags, int file)
{
	uint8_t *memory =
		mmap(address, length, BOTH, flags | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static uint8_t *map_private(size_t length)
{
	return map_at(NULL, length, MAP_PRIVATE, -1);
}

static void unmap_and_map(uint8_t *memory, size_t length)
{
	CHECK_EQUAL(munmap(memory, length), 0);
	map_at(memory, length, MAP_PRIVATE | MAP_FIXED_NOREPLACE, -1);
}

static void map_over(uint8_t *memory, size_t length)
{
	map_at(memory, length, MAP_PRIVATE | MAP_FIXED, -1);
}

static void drop(uint8_t *memory, size_t length)
{
	CHECK_EQUAL(madvise(memory, length, MADV_DONTNEED), 0);
	CHECK(!memory[0] && !memcmp(memory, memory + 1, length - 1));
}

static void move_other_over(uint8_t *memory, size_t length)
{
	CHECK(mremap(map_private(length), length, length, MREMAP_MAYMOVE | MREMAP_FIXED, memory) ==
	      memory);
}

static void protect_then_unmap(uint8_t *memory, size_t length)
{
	CHECK_EQUAL(mprotect(memory + PAGE, PAGE, PROT_NONE), 0);
	unmap_and_map(memory, length);
}

static void attach_over(uint8_t *memory, size_t length)
{
	int id = shmget(IPC_PRIVATE, length, 0600);

	CHECK(shmat(id, memory, SHM_REMAP) == memory);
	CHECK_EQUAL(shmctl(id, IPC_RMID, NULL), 0);
}

static const struct replacement {
	const char *name, *call;
	void (*replace)(uint8_t *memory, size_t length);
} replacements[] = { { "munmap", "munmap", unmap_and_map },
		     { "mmap", "mmap", map_over },
		     { "madvise", "madvise", drop },
		     { "mremap", "mremap", move_other_over },
		     { "protected", "munmap", protect_then_unmap },
		     { "shmat", "shmat", attach_over } };

CASES(old_pages_serve_and_new_ones_are_left_alone, replacements)
{
	struct probe probe = probe_register(map_private(LENGTH), LENGTH);

	row->replace(probe.memory, LENGTH);
	fill_pattern(probe.memory, LENGTH, NEW);
	CHECK_EQUAL(lines_said(), 0);
	check_old_pages_serve(&probe, 2 * PAGE - 1000);
	CHECK(holds_pattern(probe.memory, LENGTH, NEW, 0));
	EXPECT_SAID("MR 0x%x * was unmapped by %s while registered, and other memory is there now. "
		    "A remote READ to QP * the old pages",
		    probe.mr->lkey, row->call);
	CHECK_EQUAL(lines_said(), 1);
}

CASES(rest_of_the_region_stays_with_the_program, replacements)
{
	struct probe probe = probe_register(map_private(LENGTH), LENGTH);
	size_t inside = 1000, edge = 4 * PAGE;

	row->replace(probe.memory + edge, 2 * PAGE);
	fill_pattern(probe.memory + edge, 2 * PAGE, NEW);
	probe_write(&probe, 0, IBV_WC_SUCCESS);
	CHECK(holds_pattern(probe.memory, PROBED, WRITTEN, 0));
	CHECK_EQUAL(lines_said(), 0);
	check_old_pages_serve(&probe, edge - inside);
	CHECK(holds_pattern(probe.memory + edge - inside, inside, WRITTEN, 0));
	CHECK(holds_pattern(probe.memory + edge, 2 * PAGE, NEW, 0));
}

CASE(regions_on_the_same_pages_go_on_sharing_them_and_a_new_one_has_the_new)
{
	struct probe first = probe_register(map_private(LENGTH), LENGTH);
	struct probe second = probe_register(first.memory, LENGTH), third;

	unmap_and_map(first.memory, LENGTH);
	third = probe_register(first.memory, LENGTH);
	probe_write(&first, PAGE, IBV_WC_SUCCESS);
	CHECK_EQUAL(destroy(first.mr), 0);
	CHECK(probe_reads(&second, PAGE, WRITTEN, 0));
	CHECK(probe_reads(&third, PAGE, OLD, PAGE));
}

CASE(window_and_changed_rights_stay_on_the_old_pages_and_a_changed_range_does_not)
{
	struct probe probe = probe_register(map_private(LENGTH), LENGTH);

	unmap_and_map(probe.memory, LENGTH);
	fill_pattern(probe.memory, LENGTH, NEW);
	CHECK_EQUAL(ibv_rereg_mr(probe.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				 ALL_RIGHTS | IBV_ACCESS_MW_BIND),
		    0);
	{
		struct endpoint *owner = probe.peer->peer;
		struct ibv_mw *window = ibv_alloc_mw(owner->pd, IBV_MW_TYPE_1);
		struct ibv_mw_bind bind = { 1,
					    IBV_SEND_SIGNALED,
					    { probe.mr, (uintptr_t)probe.memory, LENGTH,
					      IBV_ACCESS_REMOTE_READ } };
		struct ibv_mr through = *probe.mr;

		CHECK(window && !ibv_bind_mw(owner->qp, window, &bind));
		EXPECT_SEND(owner, 1, IBV_WC_SUCCESS);
		through.rkey = window->rkey;
		CHECK(probe_reads(&(struct probe){ probe.peer, &through }, PAGE, OLD, PAGE));
		CHECK_EQUAL(ibv_dealloc_mw(window), 0);
	}
	CHECK_EQUAL(ibv_rereg_mr(probe.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, probe.memory,
				 LENGTH, 0),
		    0);
	CHECK(probe_reads(&probe, 0, NEW, 0));
}

CASE(moved_pages_are_used_where_they_are_now)
{
	struct probe probe = probe_register(map_private(LENGTH), LENGTH);
	uint8_t *moved = mremap(probe.memory, LENGTH, LENGTH / 2, MREMAP_MAYMOVE | MREMAP_FIXED,
				map_private(LENGTH / 2));

	CHECK(moved != MAP_FAILED);
	fill_pattern(map_at(probe.memory, LENGTH, MAP_PRIVATE | MAP_FIXED, -1), LENGTH, NEW);
	check_old_pages_serve(&probe, PAGE);
	CHECK(holds_pattern(moved + PAGE, PROBED, WRITTEN, 0));
	check_old_pages_serve(&probe, LENGTH - PAGE);
	unmap_and_map(moved, LENGTH / 2);
	CHECK(probe_reads(&probe, PAGE, WRITTEN, 0));
	CHECK(holds_pattern(probe.memory, LENGTH, NEW, 0));
}

static int make_file(void)
{
	int file = memfd_create("pages", MFD_CLOEXEC);

	CHECK_EQUAL(ftruncate(file, (off_t)LENGTH), 0);
	return file;
}

CASE(shared_pages_are_still_seen_through_other_mappings)
{
	int file = make_file();
	struct probe probe = probe_register(map_at(NULL, LENGTH, MAP_SHARED, file), LENGTH);
	const uint8_t *other = map_at(NULL, LENGTH, MAP_SHARED, file);

	close(file);
	CHECK_EQUAL(madvise(probe.memory, LENGTH, MADV_DONTNEED), 0);
	check_old_pages_serve(&probe, 0);
	CHECK(holds_pattern(probe.memory, PROBED, WRITTEN, 0));
	CHECK_EQUAL(lines_said(), 0);
	unmap_and_map(probe.memory, LENGTH);
	check_old_pages_serve(&probe, 2 * PAGE);
	CHECK(holds_pattern(other + 2 * PAGE, PROBED, WRITTEN, 0));
}

CASE(hole_punched_in_a_file_is_not_filled)
{
	int file = make_file();
	struct probe probe = probe_register(map_at(NULL, LENGTH, MAP_SHARED, file), LENGTH);

	close(file);
	CHECK_EQUAL(madvise(probe.memory, LENGTH, MADV_REMOVE), 0);
	fill_pattern(probe.memory, LENGTH, NEW);
	check_old_pages_serve(&probe, PAGE);
	CHECK(holds_pattern(probe.memory, LENGTH, NEW, 0));
}

CASE(detached_segment_serves)
{
	int id = shmget(IPC_PRIVATE, LENGTH, 0600);
	struct probe probe = probe_register(shmat(id, NULL, 0), LENGTH);

	CHECK_EQUAL(shmctl(id, IPC_RMID, NULL), 0);
	CHECK_EQUAL(shmdt(probe.memory), 0);
	fill_pattern(map_at(probe.memory, LENGTH, MAP_PRIVATE | MAP_FIXED_NOREPLACE, -1), LENGTH,
		     NEW);
	check_old_pages_serve(&probe, PAGE);
	CHECK(holds_pattern(probe.memory, LENGTH, NEW, 0));
}

CASE(call_that_fails_changes_nothing)
{
	struct probe probe = probe_register(map_private(LENGTH), LENGTH);

	CHECK(mmap(probe.memory, LENGTH, BOTH, MAP_SHARED | MAP_FIXED, -1, 0) == MAP_FAILED);
	CHECK_EQUAL(errno, EBADF);
	CHECK(mremap(probe.memory, LENGTH, PAGE, -1, NULL) == MAP_FAILED);
	CHECK(madvise(probe.memory, LENGTH, MADV_REMOVE) && errno == EINVAL);
	CHECK(munmap(probe.memory + 1, LENGTH) && errno == EINVAL);
	CHECK_EQUAL(mlock(probe.memory, PAGE), 0);
	/* The sanitizers make mlock() do nothing. */
	if (msync(probe.memory, PAGE, MS_INVALIDATE))
		CHECK(madvise(probe.memory, PAGE, MADV_DONTNEED) && errno == EINVAL);
	CHECK(holds_pattern(probe.memory, LENGTH, OLD, 0));
	probe_write(&probe, 0, IBV_WC_SUCCESS);
	CHECK(holds_pattern(probe.memory, PROBED, WRITTEN, 0));
	CHECK_EQUAL(lines_said(), 0);
}

static const struct {
	const char *name;
	int flags, protection;
} protections[] = { { "private_read_only", MAP_PRIVATE, PROT_READ },
		    { "private_none", MAP_PRIVATE, PROT_NONE },
		    { "shared_read_only", MAP_SHARED, PROT_READ },
		    { "shared_none", MAP_SHARED, PROT_NONE } };

CASES(mprotect_fails_no_request, protections)
{
	struct probe probe = probe_register(map_at(NULL, LENGTH, row->flags, -1), LENGTH);

	CHECK_EQUAL(mprotect(probe.memory + PAGE, LENGTH - PAGE, row->protection), 0);
	check_old_pages_serve(&probe, 2 * PAGE - 1500);
	CHECK(probe_reads(&probe, PAGE - 1500, OLD, PAGE - 1500));
	CHECK_EQUAL(mprotect(probe.memory, LENGTH, PROT_READ), 0);
	CHECK(holds_pattern(probe.memory + 2 * PAGE - 1500, PROBED, WRITTEN, 0));
	CHECK_EQUAL(lines_said(), 0);
}

static size_t mapped_pages(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char text[64] = "";

	CHECK(file && fgets(text, sizeof(text), file));
	fclose(file);
	return strtoul(text, NULL, 10);
}

CASE(old_pages_go_with_their_region)
{
	size_t length = 4096 * PAGE, before;
	struct probe probe = probe_register(map_private(length), length);

	for (size_t at = 0; at < length; at += length / 8)
		CHECK_EQUAL(munmap(probe.memory + at, length / 8), 0);
	before = mapped_pages();
	CHECK_EQUAL(destroy(probe.mr), 0);
	CHECK(mapped_pages() + 4000 < before);
	CHECK_EQUAL(lines_said(), 0);
}

/* The peer writes without pause while the range is replaced, so some changes meet a copy. */
CASE(transfer_under_way_never_reaches_the_new_pages)
{
	struct endpoint *peer = pair_open(&rc_shape);
	size_t length = peer->shape.memory_size;
	uint8_t *memory = map_private(length);

	record_stderr();
	for (int round = 0; round < 300; round++) {
		struct ibv_mr *mr = make_mr(peer->peer->pd, memory, length, ALL_RIGHTS);
		struct request request = request_for(peer, IBV_WR_RDMA_WRITE, (uint32_t)length);

		aim(&request, (uintptr_t)memory, mr->rkey);
		/* Arming leaves the copies to the device's thread. */
		CHECK_EQUAL(ibv_req_notify_cq(peer->send_cq, 0), 0);
		for (int i = 0; i < 8; i++)
			post(peer, request);
		map_over(memory, length);
		for (int i = 0; i < 8; i++)
			EXPECT_SEND(peer, request.wr.wr_id, IBV_WC_SUCCESS);
		CHECK(!memory[0] && !memcmp(memory, memory + 1, length - 1));
		CHECK_EQUAL(destroy(mr), 0);
	}
}

CASE(pages_set_aside_leave_the_program_its_share_of_mappings)
{
	size_t pages = 140000;
	uint8_t *memory = map_private(pages * PAGE);
	struct probe probe = probe_register(map_private(LENGTH), LENGTH);

	/* Pages that are only read cost no memory. */
	probe.mr = make_mr(probe.mr->pd, memory, pages * PAGE, IBV_ACCESS_REMOTE_READ);
	for (size_t page = 0; page < pages; page += 2)
		CHECK_EQUAL(madvise(memory + page * PAGE, PAGE, MADV_DONTNEED), 0);
	for (int i = 0; i < 1000; i++)
		map_at(NULL, PAGE, MAP_SHARED, -1);
}

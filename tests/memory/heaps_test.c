/*
 * Registered blocks of glibc's allocator that are freed or resized. Each case runs in a child,
 * whose heap is its own.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/memory/probe.h"

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): freed addresses are the subject, and children leak. */
enum {
	LARGE = 1 << 20,
	MEDIUM = 100 << 10, /* stays in a heap */
	MEDIUM_COUNT = 8,
};

/* By these, the compiler cannot leave a pair of calls out. */
static void *(*volatile allocate)(size_t) = malloc;
static void (*volatile release)(void *) = free;
static void *(*volatile resize)(void *, size_t) = realloc;

static void take_again(const struct probe *probe)
{
	CHECK(allocate(LARGE) == probe->memory);
	fill_pattern(probe->memory, LARGE, NEW);
}

static void freed_mapping(void)
{
	struct probe probe = probe_register(allocate(LARGE), LARGE);

	release(probe.memory);
	take_again(&probe);
	check_old_pages_serve(&probe, 0);
	check_old_pages_serve(&probe, LARGE - PROBED);
	CHECK(holds_pattern(probe.memory, LARGE, NEW, 0));
	EXPECT_SAID("was unmapped by free while registered");
}

static void grown_mapping(void)
{
	struct probe probe = probe_register(allocate(LARGE), LARGE);
	uint8_t *moved = resize(probe.memory, 512 * (size_t)LARGE);

	CHECK(moved && moved != probe.memory);
	take_again(&probe);
	check_old_pages_serve(&probe, 5000);
	CHECK(holds_pattern(moved + 5000, PROBED, WRITTEN, 0));
	CHECK(holds_pattern(probe.memory, LARGE, NEW, 0));
	EXPECT_SAID("was unmapped by realloc while registered");
}

static void shrunk_mapping(void)
{
	struct probe probe = probe_register(allocate(LARGE), LARGE);

	CHECK(resize(probe.memory, LARGE / 2) == probe.memory);
	check_old_pages_serve(&probe, 0);
	CHECK_EQUAL(lines_said(), 0);
	probe_write(&probe, LARGE - PROBED, IBV_WC_REM_ACCESS_ERR);
	EXPECT_SAID("was unmapped by realloc while registered, and its pages are gone");
}

/* As on a NIC, the next owner of the block is overwritten. */
static void freed_but_mapped(void)
{
	struct probe probe;

	mallopt(M_TRIM_THRESHOLD, INT32_MAX);
	probe = probe_register(allocate(MEDIUM), MEDIUM);
	release(probe.memory);
	probe_write(&probe, MEDIUM / 2, IBV_WC_SUCCESS);
	CHECK(holds_pattern(probe.memory + MEDIUM / 2, PROBED, WRITTEN, 0));
	CHECK_EQUAL(lines_said(), 0);
}

struct blocks {
	size_t count;
	uint8_t *all[1000];
};

static void *take_blocks(void *argument)
{
	struct blocks *blocks = argument;

	for (size_t i = 0; i < blocks->count; i++)
		blocks->all[i] = allocate(MEDIUM);
	return NULL;
}

static void take_on_a_thread(struct blocks *blocks)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, take_blocks, blocks) && !pthread_join(thread, NULL));
}

static void take_here(struct blocks *blocks)
{
	take_blocks(blocks);
}

/* The endpoints are made first, so that the blocks end their heap. */
static void check_trimming(void (*take)(struct blocks *), size_t count)
{
	static struct blocks blocks;
	struct probe probe = probe_register(make_memory(PROBED), PROBED);
	struct ibv_mr *kept = probe.mr;
	void *room = allocate(MEDIUM); /* for what registering allocates */
	uint8_t *last;

	blocks.count = count;
	take(&blocks);
	last = blocks.all[count - 1];
	CHECK(resize(room, MEDIUM / 2) == room);
	CHECK_EQUAL(ibv_rereg_mr(kept, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, last, MEDIUM, 0), 0);
	for (size_t i = count; i--;)
		release(blocks.all[i]);
	take(&blocks);
	for (size_t i = 0; i < count; i++)
		fill_pattern(blocks.all[i], MEDIUM, NEW);
	probe_write(&probe, MEDIUM / 2, IBV_WC_REM_ACCESS_ERR);
	for (size_t i = 0; i < count; i++)
		CHECK(holds_pattern(blocks.all[i], MEDIUM, NEW, 0));
	EXPECT_SAID("was unmapped by a free that shrank the heap while registered");
}

static void trimmed_main_heap(void)
{
	check_trimming(take_here, MEDIUM_COUNT);
}

static void trimmed_thread_heap(void)
{
	check_trimming(take_on_a_thread, MEDIUM_COUNT);
}

/* An arena takes a second heap at 64 MiB. */
static void unmapped_thread_heap(void)
{
	check_trimming(take_on_a_thread, 700);
}

static void explicit_trim(void)
{
	struct probe freed, live;

	mallopt(M_TRIM_THRESHOLD, INT32_MAX);
	freed = probe_register(allocate(MEDIUM), MEDIUM);
	live = probe_register(allocate(MEDIUM), MEDIUM);
	release(freed.memory);
	CHECK_EQUAL(malloc_trim(0), 1);
	check_old_pages_serve(&live, 0);
	check_old_pages_serve(&live, MEDIUM - PROBED);
	CHECK_EQUAL(lines_said(), 0);
	probe_write(&freed, MEDIUM / 2, IBV_WC_REM_ACCESS_ERR);
	EXPECT_SAID("was unmapped by malloc_trim");
}

static void lowered_break(void)
{
	struct probe probe = probe_register(make_memory(PROBED), PROBED);

	probe.memory = sbrk(LARGE);
	fill_pattern(probe.memory, LARGE, OLD);
	CHECK_EQUAL(ibv_rereg_mr(probe.mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, probe.memory,
				 LARGE, 0),
		    0);
	sbrk(-LARGE);
	CHECK(sbrk(LARGE) == probe.memory);
	fill_pattern(probe.memory, LARGE, NEW);
	check_old_pages_serve(&probe, LARGE / 2);
	CHECK(holds_pattern(probe.memory, LARGE, NEW, 0));
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

#define ROW(function) \
	{ \
#function, function \
	}
static const struct story {
	const char *name;
	void (*tell)(void);
} stories[] = { ROW(freed_mapping),	   ROW(grown_mapping),	   ROW(shrunk_mapping),
		ROW(freed_but_mapped),	   ROW(trimmed_main_heap), ROW(trimmed_thread_heap),
		ROW(unmapped_thread_heap), ROW(explicit_trim),	   ROW(lowered_break) };

static void run_story(int line, const void *story)
{
	/* Setting one keeps glibc from raising both thresholds at each large free. */
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	nic();
	((const struct story *)story)->tell();
}

CASES(device_keeps_off_the_next_owner_of, stories)
{
	CHECK_EQUAL(child_wait(child_start(run_story, row)), 0);
}

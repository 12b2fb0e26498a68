/* Threads take over each other's addresses, and every MR stays with the block that it was made for.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/memory/probe.h"

enum {
	THREADS = 6,
	ROUNDS = 1500,
	LENGTH = 16 << 10,
	OFFSET = 9000,
};

/* The fixture is not made for threads. */
static pthread_mutex_t fixture = PTHREAD_MUTEX_INITIALIZER;
static struct probe shared;

static void check_write_lands(struct ibv_mr *mr, uint8_t *block)
{
	fill_pattern(block + OFFSET, PROBED, OLD);
	pthread_mutex_lock(&fixture);
	probe_write(&(struct probe){ shared.peer, mr }, OFFSET, IBV_WC_SUCCESS);
	CHECK(holds_pattern(block + OFFSET, PROBED, WRITTEN, 0));
	pthread_mutex_unlock(&fixture);
}

static void *grow_blocks(void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		size_t grown = (size_t)(2 + round % 3) * LENGTH;
		uint8_t *block = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		struct ibv_mr *mr = ibv_reg_mr(shared.mr->pd, block, LENGTH, ALL_RIGHTS);

		if (!mr)
			abort();
		block = mremap(block, LENGTH, grown, MREMAP_MAYMOVE);
		check_write_lands(mr, block);
		munmap(block, grown);
		ibv_dereg_mr(mr);
	}
	return NULL;
}

CASE(mremap_takes_along_its_own_regions_and_no_others)
{
	pthread_t threads[THREADS];

	shared = probe_register(make_memory(PROBED), PROBED);
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, grow_blocks, NULL));
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

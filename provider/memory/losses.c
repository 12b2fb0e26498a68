#include "provider/memory/losses.h"

#include <errno.h>
#include <sys/syscall.h>

#include "provider/memory/guarded.h"
#include "provider/memory/pieces.h"

void losses_note(uint64_t start, uint64_t end, const char *call, uint64_t pins_made)
{
	int saved_errno = errno;

	if (!pieces_lock())
		return;
	pieces_lose(start, end, call, pins_made);
	pieces_unlock();
	errno = saved_errno;
}

/* Calls `visit` for each stretch of pinned pages, without the lock. */
static void for_each_run(void (*visit)(uint64_t start, uint64_t end, void *context), void *context)
{
	for (uint64_t start = 0, end; pieces_lock(); start = end) {
		bool has_run;

		end = UINT64_MAX;
		has_run = pieces_find_run(&start, &end);
		pieces_unlock();
		if (!has_run)
			return;
		visit(start, end, context);
	}
}

static void bring_in(uint64_t start, uint64_t end, void *unused)
{
	memory_populate(start, end - start, false);
}

/* Pages that were swapped out would pass for dropped ones. */
void losses_prepare_sweep(void)
{
	for_each_run(bring_in, NULL);
}

struct sweep {
	const char *call;
	uint64_t pins_made;
};

static void lose_absent_pages(uint64_t start, uint64_t end, void *context)
{
	const struct sweep *sweep = context;
	uint64_t page = (uint64_t)getpagesize();
	unsigned char states[1024];

	while (start < end) {
		uint64_t count = min_u64((end - start) / page, sizeof(states)), same = 1;

		/* It fails for a range that is not all mapped. */
		while (syscall(SYS_mincore, start, count * page, states)) {
			states[0] = errno != ENOMEM;
			if (count == 1)
				break;
			count /= 2;
		}
		while (same < count && (states[same] & 1) == (states[0] & 1))
			same++;
		if (!(states[0] & 1))
			losses_note(start, start + same * page, sweep->call, sweep->pins_made);
		start += same * page;
	}
}

void losses_sweep(const char *call, uint64_t pins_made)
{
	int saved_errno = errno;

	for_each_run(lose_absent_pages, &(struct sweep){ call, pins_made });
	errno = saved_errno;
}

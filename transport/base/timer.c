#include "transport/base/timer.h"

#include <errno.h>
#include <stdlib.h>

static void put(struct timers *timers, struct timer *timer, uint32_t index)
{
	timers->heap[index] = timer;
	timer->index = index;
}

static void rekey(struct timers *timers, struct timer *timer, uint64_t key)
{
	uint32_t at = timer->index;

	timer->key = key;
	for (; at && timers->heap[(at - 1) / 2]->key > key; at = (at - 1) / 2)
		put(timers, timers->heap[(at - 1) / 2], at);
	for (uint32_t child = 2 * at + 1; child < timers->count; at = child, child = 2 * at + 1) {
		if (child + 1 < timers->count &&
		    timers->heap[child + 1]->key < timers->heap[child]->key)
			child++;
		if (timers->heap[child]->key >= key)
			break;
		put(timers, timers->heap[child], at);
	}
	put(timers, timer, at);
}

int timers_add(struct timers *timers, struct timer *timer)
{
	if (timers->count == timers->capacity) {
		uint32_t capacity = 2 * timers->capacity + 16;
		struct timer **heap = realloc(timers->heap, capacity * sizeof(struct timer *));

		if (!heap)
			return -ENOMEM;
		timers->heap = heap;
		timers->capacity = capacity;
	}
	timer->deadline = timer->key = NEVER;
	put(timers, timer, timers->count++);
	return 0;
}

void timers_remove(struct timers *timers, struct timer *timer)
{
	struct timer *last = timers->heap[--timers->count];

	if (last == timer)
		return;
	put(timers, last, timer->index);
	rekey(timers, last, last->key);
}

void timers_release(struct timers *timers)
{
	free(timers->heap);
}

struct timer *timers_take_due(struct timers *timers, uint64_t now)
{
	while (timers->count && timers->heap[0]->key <= now) {
		struct timer *timer = timers->heap[0];

		if (timer->deadline <= now) {
			timer_stop(timer);
			return timer;
		}
		rekey(timers, timer, timer->deadline);
	}
	return NULL;
}

void timer_set(struct timers *timers, struct timer *timer, uint64_t deadline)
{
	timer->deadline = deadline;
	if (deadline < timer->key)
		rekey(timers, timer, deadline);
}

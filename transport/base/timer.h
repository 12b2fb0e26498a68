/*
 * A heap of timers. Nearly every ACK postpones or stops one, so that only notes the new deadline:
 * the heap is put right when the old one comes up.
 */
#pragma once

#include <stdbool.h>

#include "transport/base/util.h"

struct timer {
	uint64_t deadline; /* NEVER while stopped */
	uint64_t key;	   /* its place in the heap, never after the deadline */
	uint32_t index;
};

struct timers {
	struct timer **heap;
	uint32_t count, capacity;
};

/* Adds a stopped timer. Returns 0 or -ENOMEM. */
int timers_add(struct timers *timers, struct timer *timer);
void timers_remove(struct timers *timers, struct timer *timer);
void timers_release(struct timers *timers);

/* Stops and returns a timer that is due, or returns NULL. */
struct timer *timers_take_due(struct timers *timers, uint64_t now);

/* No timer is due before this time. */
static inline uint64_t timers_next(const struct timers *timers)
{
	return timers->count ? timers->heap[0]->key : NEVER;
}

void timer_set(struct timers *timers, struct timer *timer, uint64_t deadline);

static inline void timer_stop(struct timer *timer)
{
	timer->deadline = NEVER;
}

static inline bool timer_is_running(const struct timer *timer)
{
	return timer->deadline != NEVER;
}

/* What a poll does when it has long found nothing, so that it starves nobody of the CPU. */
#pragma once

#include <stdatomic.h>

#include "transport/base/util.h"

struct device;

struct idling {
	/* Until then, yielding is known to give the CPU away for whole time slices. */
	_Atomic uint64_t crowded_until;
};

/* With the lock, which it lets go of meanwhile. */
void idle_briefly(struct device *device);

/* Asks the scheduler to let the calling thread in quickly when it wakes. */
void prefer_quick_wakeups(void);

/* An MR's hold on its pages. The device reaches them wherever the program has put them since. */
#pragma once

#include "provider/memory/guarded.h"
#include "transport/base/ranges.h"

struct pin {
	struct memory memory; /* for the engine, which gives the addresses that were registered */
	/* Until it is disturbed, the pages are where they were, and a transfer takes no lock. */
	atomic_bool is_disturbed;
	const void *_Atomic user; /* stands for the thread that is in such a transfer */
	struct range *pieces;
	uint64_t number; /* from 1 in the process */
};

/* Returns NULL for want of memory. */
struct pin *pin_create(uint64_t address, uint64_t length);

/* No transfer may be under way. It takes NULL too. */
void pin_destroy(struct pin *pin);

bool pin_is_in_other_use(const struct pin *pin);

/* These tests run small in CI, and at full size under `tools/dev stress`. */
#pragma once

#include <stdlib.h>

#include "tests/verbs/fixture/child.h"

static inline unsigned int sized(unsigned int usual, unsigned int full)
{
	return getenv("STEADY_FULL") ? full : usual;
}

/* Of this process. */
uint64_t resident_bytes(void);
unsigned int open_descriptors(void);

/* Keeps each MR on its own pages while the program unmaps, moves or replaces them. */
#pragma once

#include "provider/os/clock.h"
#include "provider/os/mappings.h"

/* For a call that is moving the very pages, and may itself be waiting for us. */
#define LONGEST_WAIT (5 * SECOND)

/* Has the preload and any sanitizer tell of changes from now on. */
void changes_watch(struct mapping_watch *watch);

/* Whether a transfer can be made to stand aside without taking a lock itself. */
bool changes_can_interrupt(void);

/* With the pieces' lock. Whether a call is changing any of the range just now. */
bool changes_cover(uint64_t start, uint64_t end);

/* In a forked child. */
void changes_forget_all(void);

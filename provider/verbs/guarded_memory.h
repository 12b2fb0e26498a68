/*
 * The program's memory. Nothing is pinned, so a packet can meet a page that is gone: a SIGSEGV and
 * SIGBUS handler turns that into an error, and passes other faults on.
 */
#pragma once

#include "transport/engine/memory.h"

/* Installs the handler, the first time. */
struct memory *guarded_memory(void);

/* Puts the handler back in front, if the program has installed one of its own since. */
void memory_keep_guard(void);

/* Commits a range, as pinning would. Returns 0, -EFAULT or -ENOMEM. */
int memory_populate(void *address, size_t length, bool writable);

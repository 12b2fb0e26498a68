/* What it takes to look like a NIC to valgrind and ThreadSanitizer. Both are found at run time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Like memcpy(), to and from the program's memory. */
struct dma {
	void *(*fetch)(void *to, const void *from, size_t length);
	void *(*store)(void *to, const void *from, size_t length);
};

struct dma dma_choose(void);

bool runs_under_valgrind(void);

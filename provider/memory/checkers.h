/* What it takes to look like a NIC to valgrind and the sanitizers. All are found at run time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct checkers {
	/* Like memcpy(), out of the program's memory. */
	void *(*fetch)(void *to, const void *from, size_t length);
	/* NULL without AddressSanitizer, which it makes report a range that may not be used. */
	void (*check)(uint64_t address, size_t length, bool writes);
};

struct checkers checkers_find(void);

/* A sanitizer's allocator unmaps by raw system calls. This tells of each block that it will. */
void checkers_watch_frees(void (*before_free)(uint64_t block, size_t length));

bool runs_under_valgrind(void);

/* libc's own, whatever stands in front of it; or NULL. */
void *libc_function(const char *name);

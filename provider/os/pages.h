/* Pages of the process' address space. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline uint64_t page_down(uint64_t address)
{
	return address & -(uint64_t)getpagesize();
}

static inline uint64_t page_up(uint64_t address)
{
	return page_down(address + (uint64_t)getpagesize() - 1);
}

/* It may change errno. */
static inline bool page_is_mapped(uint64_t address)
{
	unsigned char is_resident;

	return !syscall(SYS_mincore, page_down(address), 1, &is_resident);
}

#pragma once

#include <time.h>

#include "transport/base/util.h"

/* The clock that all processes of a machine share, and that the transport is fed from. */
static inline uint64_t clock_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* A signal may cut it short, so it suits only loops that watch the clock. */
static inline void clock_nap(uint64_t duration)
{
	struct timespec time = { (time_t)(duration / SECOND), (long)(duration % SECOND) };

	nanosleep(&time, NULL);
}

/* Packet sequence numbers are 24 bits wide and wrap. So are QP numbers and MSNs. */
#pragma once

#include <stdint.h>

#define PSN_MASK 0xffffffU
#define PSN_HALF 0x800000U

static inline uint32_t psn_add(uint32_t psn, uint32_t count)
{
	return (psn + count) & PSN_MASK;
}

/* The number of steps forward from `from` to `to`. */
static inline uint32_t psn_distance(uint32_t from, uint32_t to)
{
	return (to - from) & PSN_MASK;
}

/* Negative if `psn` is in the half of the circle behind `base`, which is where duplicates are. */
static inline int32_t psn_offset(uint32_t base, uint32_t psn)
{
	return (int32_t)((psn - base + PSN_HALF) & PSN_MASK) - (int32_t)PSN_HALF;
}

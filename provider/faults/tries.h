/*
 * How often each recent packet has come by, so that a retry gets a throw of the dice of its own. A
 * packet that is forgotten meets its first fate again, so those in flight must not evict each
 * other.
 */
#pragma once

#include <stdint.h>

enum {
	TRIES_SETS = 1 << 16,
	TRIES_WAYS = 8,
};

struct tries {
	struct tried_packet {
		uint32_t packet, count;
	} sets[TRIES_SETS][TRIES_WAYS]; /* the latest first */
};

/* Counts one more, and returns how many came before. A flow's packets have consecutive places. */
uint32_t tries_count(struct tries *tries, uint64_t place, uint32_t packet);

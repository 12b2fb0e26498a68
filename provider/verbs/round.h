/*
 * A round of the device's work: take packets in, run timers, send, and tell the board. progress.c
 * decides who makes one and when. All need the lock.
 */
#pragma once

#include "provider/verbs/device.h"

uint64_t round_read_clock(struct device *device);

/* Returns the number of packets that came. */
unsigned int round_run(struct device *device, uint64_t now);

/* Only the sending, of what was held back too. */
void round_transmit(struct device *device, uint64_t now);

/* Takes in and answers all that has arrived. */
void round_drain(struct device *device);

/* Whether a round would very likely find nothing to do, as can be told without a system call. */
bool round_is_needless(const struct device *device, uint64_t now);

/*
 * A round of work: take packets in, run timers, send, and tell the link how far we have got.
 * driver.c decides who makes one, and when. All use the driver's `now`.
 */
#pragma once

#include "transport/driver/driver.h"

/* Returns the number of packets that came. */
unsigned int round_run(struct driver *driver);

/* Only the sending, of what was held back too. */
void round_transmit(struct driver *driver);

/* Takes in and answers all that has arrived. */
void round_drain(struct driver *driver);

/* Whether a round would very likely find nothing to do. */
bool round_is_needless(const struct driver *driver);

/*
 * How control verbs wait for what agents answer. Each call needs the NIC's lock, and those that
 * wait release it meanwhile, so that other threads post and poll as usual.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct nic;

/* On the progress thread, when an agent has answered. */
void answers_take(struct nic *nic);
void answers_wake_waiters(struct nic *nic);

/*
 * Sleeps until the next answer. Returns false at once if the NIC does not work, `asked_at` is 0, or
 * it is longer ago than `patience`: a stopped agent delays the first call, and not every one.
 */
bool answers_await(struct nic *nic, uint64_t asked_at, uint64_t patience);

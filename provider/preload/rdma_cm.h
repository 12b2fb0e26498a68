/* The rdma_cm node. The agent carries out its commands; what they point at is handled here. */
#pragma once

#include "provider/preload/channels.h"

/* Turns a freshly opened stand-in into a channel. Returns `fd`, or closes it and sets errno. */
int rdma_cm_opened(int fd);

/* Returns the length of the command, or a negative errno. */
ssize_t rdma_cm_write(const struct channel *channel, const void *command, size_t length);

/*
 * For a write that failed with EBADF. Many programs, rping among them, close a channel under its
 * event thread and then exit. On Linux that thread is by then asleep in the kernel, since tearing
 * down takes longer there. So if this is its call, the failure comes only after a second. This is
 * the kindness closed-channel.
 */
void rdma_cm_linger(const void *command, size_t length);

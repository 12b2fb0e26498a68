/* The progress thread, and the system calls by which it and a poller wait as the driver decides. */
#pragma once

#include <pthread.h>

#include "transport/driver/driver.h"

struct nic;

struct progress {
	pthread_t thread;
	int epoll_fd, timer_fd; /* negative unless open */
	uint64_t timer_due;
	bool watches_link, stood_by; /* as the driver last wanted */
	bool is_stopping;
	bool is_stranded; /* asleep, and its timer was closed by a raw system call */
};

void progress_init(struct progress *progress);

/* Returns 0 or a negative errno. */
int progress_start(struct nic *nic);

/* Without the lock. Waits for the thread to end, or returns false if it cannot be woken. */
bool progress_stop(struct nic *nic);

/* The rest need the NIC's lock. */

void progress_close(struct progress *progress);

/* After any call to the driver: sets the timer, and watches the link or not. */
void progress_follow_driver(struct nic *nic);

/* Gives the CPU away for a moment, and lets go of the lock meanwhile. */
void progress_idle(struct nic *nic, enum idling idling);

/* Has the thread wake when an agent answers on `fd`, or hangs up. */
void progress_watch_answers(struct progress *progress, int fd);

/* For a socket that joins or leaves the link. */
int progress_watch_socket(struct progress *progress, int fd);
void progress_forget_socket(struct progress *progress, int fd);

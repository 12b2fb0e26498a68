/*
 * Drives the engine. A NIC works while the program does not, so a thread waits for packets and
 * timers. While the program polls, its own calls do the work and the thread stands by.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "provider/verbs/idling.h"
#include "transport/driver/batching.h"
#include "transport/engine/qp.h"

struct device;

struct progress {
	pthread_t thread;
	int epoll_fd, timer_fd; /* negative unless open */
	uint64_t timer_due;
	bool is_stopping;
	bool is_stranded;     /* asleep, and its timer was closed by a raw system call */
	bool ignores_sockets; /* on standby, and while the thread is too busy to wait */
	atomic_bool stands_by;
	atomic_uint marks;   /* two for each round in the program's calls: odd during one */
	unsigned int streak; /* polls since the program last showed that it might stop */
	bool uses_events;
	uint64_t polled_at, idle_since;
	struct idling idling;
	struct batching batching;
	bool has_new_request;
	unsigned int doorbell; /* as it was at `looked_at` */
	uint64_t looked_at;    /* when the sockets were last seen empty, or 0 */
	enum engine_backlog backlog;
	unsigned int pauses; /* in a row, with nothing else to do */
	bool has_debts;	     /* on the board, perhaps */
	bool last_request_was_write;
	/* For a socket that is never seen empty: a time, and what has been read since. */
	uint64_t mark;
	size_t bytes_since_mark;
};

/* Returns 0 or a negative errno. */
int progress_start(struct device *device);

/* Without the lock. Waits for the thread to end. If it cannot be woken, returns false: keep the
 * device. */
bool progress_stop(struct device *device);

bool progress_is_this_thread(void);

/* The rest need the device's lock. */

void progress_close(struct device *device);

/* Has the thread wake when an agent's connection ends. */
void progress_watch_agent(struct device *device, int fd);

/* Has the thread wait for packets on a socket of the link. */
int progress_watch_socket(struct device *device, int fd);
void progress_forget_socket(struct device *device, int fd);

/* Sends what a call has made ready. */
void progress_transmit(struct device *device);

/* The same after a post, though a small one in a burst may wait for the next. */
void progress_posted(struct device *device, const struct qp *qp);

/* For a poll of a CQ that is not empty. While the thread keeps it so, there is no other kind. */
void progress_found_completions(struct device *device);

/* For a poll that found its CQ empty. Returns true if the caller had best yield the CPU. */
bool progress_poll(struct device *device);

/* Whether the last poll may have left packets unread, and another can follow at no harm. */
bool progress_is_behind(const struct device *device);

/* Takes in all that has arrived. */
void progress_drain(struct device *device);

/* The program has asked for a completion event. */
void progress_armed(struct device *device);

/* The program may stop polling now. */
void progress_hand_back(struct device *device);

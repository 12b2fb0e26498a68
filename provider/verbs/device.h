/* The NIC of one process: its slot, link and engine. All its contexts share it, under one lock. */
#pragma once

#include "provider/neighbours/neighbours.h"
#include "provider/verbs/explain/explainer.h"
#include "provider/verbs/faults/faults.h"
#include "provider/verbs/inspect/trace.h"
#include "provider/verbs/progress.h"
#include "provider/verbs/strict/strict.h"
#include "transport/link/udp.h"
#include "transport/observe/counters.h"

enum device_state {
	DEVICE_WORKING,
	DEVICE_FAILED,	  /* its agent has died, or a --fault rule said so */
	DEVICE_INHERITED, /* a forked child's copy: it has no network */
};

struct device {
	struct list link_to_others; /* first, or valgrind takes an open device for a leak */
	pthread_mutex_t lock;
	atomic_uint waiters;
	int holder_errno, holder_cancel_state;
	enum device_state state;
	unsigned int users;
	struct list contexts;
	struct list group_sockets;
	struct list xrc_domains;
	struct list suspect_cqs;
	size_t device_memory_used;
	struct strict *strict; /* NULL without --strict */
	struct list registrations;
	uint64_t locked_bytes; /* counted only under --memlock */

	struct engine engine;
	struct observer observer;
	struct explainer explainer;
	struct tracer tracer;
	struct progress progress;
	struct faults *faults; /* or NULL */
	struct udp_link *link;
	struct capture *capture;
	struct neighbours neighbours;
	struct agent_session session;
	struct slot_grant grant;
	struct board_slot *slot;
	struct board_slot own_slot; /* stands in for the board's once that is gone */
	struct settings settings;
};

/* The process's device, made on first use. Says why on stderr if it returns a negative errno. */
int device_get(const struct engine_signals *signals, struct device **device);
void device_put(struct device *device);

/* While the lock is held the thread cannot be cancelled, and unlocking puts errno back. */
void device_lock(struct device *device);
void device_unlock(struct device *device);

/* For those who take the lock in a loop: lets others in first. */
void device_lock_politely(struct device *device);

/*
 * Lets go of all that is shared with other processes, without a word to them. While the progress
 * thread runs, only it may call this.
 */
void device_disconnect(struct device *device);

/* With the lock. Flushes every QP and raises IBV_EVENT_DEVICE_FATAL, with no owner. */
void device_fail(struct device *device, const char *why, const char *cure);

static inline struct counters *device_counters(const struct device *device)
{
	return (struct counters *)device->slot->counters;
}

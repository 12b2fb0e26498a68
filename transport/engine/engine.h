/*
 * One device's transport. It makes no system call, reads no clock and takes no lock: its driver
 * calls engine_receive for each packet, engine_expire when engine_deadline has come, and
 * engine_transmit after anything at all. Calls return 0 or a negative errno.
 */
#pragma once

#include "transport/base/list.h"
#include "transport/base/table.h"
#include "transport/base/timer.h"
#include "transport/engine/api/limits.h"
#include "transport/engine/api/memory.h"
#include "transport/engine/api/newer_verbs.h"
#include "transport/observe/counters.h"
#include "transport/wire/network.h"

struct access;
struct engine;
struct region;

/* `owner` is what the object was created with. Neither may call into the engine. */
struct engine_signals {
	void (*completion)(struct engine *engine, void *owner);
	void (*async)(struct engine *engine, enum ibv_event_type type, void *owner);
};

struct engine_config {
	struct network *network;
	struct memory *memory;
	struct observer *observer;
	const struct engine_signals *signals;
	struct in6_addr gids[MAX_GIDS]; /* all zero where empty */
	uint32_t mtu;			/* the port's, in bytes */
	uint32_t first_qpn, qpn_count;
	uint32_t qpn_cursor; /* where numbering starts; any value will do */
	uint64_t key_secret; /* every key follows from it */
	/* If set, is told of each access that a key allows, and where it lies in the program. */
	void (*on_access)(struct engine *engine, const struct region *region,
			  const struct access *access, uint64_t address);
	uint8_t grh_junk; /* for the undefined first half of an IPv4 datagram's GRH */
};

struct engine {
	struct engine_config config;
	struct table qps, srqs, keys;
	struct timers timers;
	struct list lanes;	 /* that QPs share */
	struct list ready_lanes; /* with something to send */
	struct list acking_qps;	 /* that owe just an ACK or a NAK */
	struct list overrun_qps; /* that lost a completion, and are about to fail */
	struct list groups;	 /* multicast */
	uint32_t pd_count, cq_count, ah_count, group_count;
	const struct envelope *arrival; /* of the packet that is being taken in, or NULL */
	uint64_t packets_sent, keys_drawn;
	uint64_t now; /* as last told */
};

enum engine_backlog {
	BACKLOG_NONE,
	BACKLOG_PAUSED, /* what is left waits for the network: try again soon */
	BACKLOG_READY,	/* call again at once */
};

void engine_init(struct engine *engine, const struct engine_config *config);

/* Every object must have been destroyed. */
void engine_release(struct engine *engine);

void engine_receive(struct engine *engine, const struct datagram *datagram, uint64_t now);

/* Hands the network a bounded batch of packets. */
enum engine_backlog engine_transmit(struct engine *engine, uint64_t now);

/* If one ACK is all that there is to send, encodes it and returns its route; else NULL. */
const struct route *engine_lone_ack(const struct engine *engine, uint8_t bytes[ACK_LENGTH]);

void engine_expire(struct engine *engine, uint64_t now);

/* May be early, but never late. */
static inline uint64_t engine_deadline(const struct engine *engine)
{
	return timers_next(&engine->timers);
}

/* Sets bit `qpn % bits` for each QP that has yet to send an ACK, NAK or response. */
void engine_mark_debts(const struct engine *engine, uint64_t *bitmap, unsigned int bits);

/* Moves every QP to the error state, as when a NIC fails. */
void engine_fail(struct engine *engine);

/* Reports a refused call, and returns the negative of `error`. `qpn` may be 0. */
int engine_refuse(struct engine *engine, uint32_t qpn, int error, struct fault fault);

/* The same with EINVAL, for an argument that is not at most `limit`. */
int engine_refuse_value(struct engine *engine, uint32_t qpn, const char *field, uint64_t value,
			uint64_t limit);

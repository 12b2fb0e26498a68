/* The one interface through which the transport tells what happens. */
#pragma once

#include "transport/observe/cause.h"
#include "transport/wire/frame.h"
#include "transport/wire/mad.h"
#include "transport/wire/packet.h"

enum event_kind {
	/* The course of healthy work. */
	EVENT_POSTED_SEND,
	EVENT_POSTED_RECEIVE,
	EVENT_SENT,
	EVENT_RECEIVED,
	EVENT_COMPLETED,
	EVENT_RETIRED,	     /* an unsignaled request has succeeded */
	EVENT_STATE_CHANGED, /* from `seen` to `wanted` */
	EVENT_ACCESSED, /* a key allows `seen` bytes at `address`, which is the program's own */
	EVENT_GIVEN_UP_PAGES, /* an access was for pages that the call `field` has taken away */
	/* Trouble, which always has a cause. */
	EVENT_DROPPED,	/* a packet was not acted on */
	EVENT_RETRIED,	/* the requester went back */
	EVENT_STALLED,	/* the requester has waited long, `seen` nanoseconds, and will go on */
	EVENT_REJECTED, /* the responder refused a request for good */
	EVENT_FAILED,	/* a work request completed with an error, or a CQ broke */
	EVENT_REFUSED,	/* a call returned an error */
	EVENT_KINDS,
};

#define OPCODE_RECEIVE 128
#define TROUBLE_EVENTS (BIT(EVENT_KINDS) - BIT(EVENT_DROPPED))

/* A cause with its evidence. */
struct fault {
	enum cause cause;
	uint32_t key;	  /* with `address`, if memory is concerned; `seen` is then the length */
	uint64_t address; /* as the request gave it */
	uint64_t seen, wanted;
	const char *field; /* the argument at fault, if the cause leaves that open */
};

#define FAULT(name, seen_value, wanted_value) \
	((struct fault){ .cause = CAUSE_##name, .seen = (seen_value), .wanted = (wanted_value) })

#define FAULT_IN(field_name, name, seen_value, wanted_value) \
	((struct fault){ .cause = CAUSE_##name, \
			 .seen = (seen_value), \
			 .wanted = (wanted_value), \
			 .field = (field_name) })

struct ibv_sge;

struct event {
	enum event_kind kind;
	uint32_t qpn; /* ours, or 0 */
	struct fault fault;
	const struct packet *packet;	  /* or NULL */
	const struct envelope *envelope;  /* the packet's, or NULL */
	const struct cm_message *message; /* or NULL */
	/* Of the work request, if there is one. On QP1, `wr_id` is the communication ID. */
	uint64_t wr_id;
	int opcode; /* an ibv_wr_opcode, or OPCODE_RECEIVE */
	int status; /* an ibv_wc_status, or the errno of a refusal */
	uint32_t length;
	/* Of a post: the SGEs as the program gave them. */
	uint32_t sge_count;
	const struct ibv_sge *sges;
};

struct counters;

struct observer {
	unsigned int wanted; /* a bit for each event_kind */
	void (*notice)(struct observer *observer, const struct event *event);
	struct counters *counters; /* in which the engine counts packets, or NULL */
};

/* A macro, so that an event nobody wants costs one branch and is never built. */
#define OBSERVE(observer, event_kind, ...) \
	do { \
		if (__builtin_expect((observer)->wanted & BIT(event_kind), 0)) \
			(observer)->notice( \
				(observer), \
				&(const struct event){ .kind = (event_kind), __VA_ARGS__ }); \
	} while (0)

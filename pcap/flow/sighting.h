/* What the model of a flow makes of one packet, and of the packets that were lost. */
#pragma once

#include "pcap/read/rdma_frame.h"

struct flow;

/* A request packet, or one PSN of a READ. PSNs are counted in 64 bits, from well above 0. */
struct sent {
	uint64_t psn;
	uint64_t frame, time;  /* of its newest copy; the frame is 0 if only a response was seen */
	uint64_t first_frame;  /* of its first copy */
	uint64_t answer_frame; /* of the newest response with this PSN */
	uint32_t digest;       /* of its headers */
	uint32_t messages;     /* that had ended by it */
	uint32_t sends;	       /* the SENDs among them */
	uint16_t ip_id;	       /* of its newest copy */
	uint16_t length;
	uint16_t segment, answer_segment;
	uint8_t opcode;
	bool is_vague; /* see frame_is_vague */
	bool is_lost;  /* its newest copy */
};

enum order {
	ORDER_NONE, /* a datagram, a packet of no flow, or a response whose requests are unknown */

	/* Requests. */
	ORDER_NEXT,
	ORDER_AFTER_GAP,
	ORDER_LATE, /* it fills a gap */
	ORDER_REPEAT,

	/* Responses. */
	ORDER_ANSWER,
	ORDER_EARLY, /* its request has not been seen */
	ORDER_FAR,   /* its PSN is nowhere near the requests' */
};

/* A positive response from before its connection's other direction was known. */
struct stray_ack {
	uint64_t frame; /* 0 if there is none */
	uint32_t psn, msn;
	bool is_plain; /* an ACK, not data */
};

struct sighting {
	struct flow *flow;     /* or NULL */
	struct flow *requests; /* whose PSNs it has: its own flow, or a response's peer */
	enum order order;
	uint64_t psn;
	uint64_t expected_psn, acked_psn; /* the requests' next and acked PSNs before it came */

	/* Of a request. */
	bool is_opening;	/* the first of its flow, or of a QP that was reset */
	bool is_restart;	/* the latter */
	bool knows_last;	/* unless there is a gap, the packet before it is known */
	bool is_acked;		/* already */
	bool is_retransmission; /* a repeat, or part of a retry whose first copy was not seen */
	bool differs;		/* from `earlier` */
	struct sent earlier;	/* the copy before; its frame is 0 if none is remembered */
	uint64_t repeats_frame; /* or 0 */
	uint64_t repeats_after; /* nanoseconds */

	/* Of a response. */
	uint64_t answers_frame; /* the request with its PSN, or 0 */
	struct stray_ack stray; /* if this is the first whose requests are known */
};

/* X(enumerator, name, what it means) */
#define LOSSES(X) \
	X(NAKED, "nak", "the responder asked for it again") \
	X(TIMEOUT, "timeout", "it got no answer, and was sent again") \
	X(GAP, "gap", "its PSN was skipped") \
	X(RESPONSE, "response", "the requester asked for it again") \
	X(UNANSWERED, "unanswered", "the capture has no answer to it")

#define LOSS_ENUMERATOR(enumerator, name, text) LOSS_##enumerator,
enum loss_kind {
	LOSSES(LOSS_ENUMERATOR) LOSS_KIND_COUNT
};
#undef LOSS_ENUMERATOR

struct loss_term {
	const char *name, *text;
};

extern const struct loss_term loss_terms[LOSS_KIND_COUNT];

struct loss {
	enum loss_kind kind;
	const struct flow *flow;     /* in which the lost packet travelled */
	const struct flow *requests; /* the same, or its peer if that was a response */
	uint32_t psn;
	uint64_t frame;
	unsigned int segment;
	bool is_missing;   /* the capture lacks it, and its place is before `frame` */
	uint64_t shown_by; /* the frame that tells of the loss, or 0 for the end of the capture */
	uint64_t time;	   /* of that frame, or of the flow's last request */
};

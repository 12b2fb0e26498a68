/* A flow's requests in the order of their PSNs, and how far they have been answered. */
#pragma once

#include "pcap/flow/sighting.h"

enum {
	SMALLEST_MTU = 256,
	REMEMBERED_FETCHES = 32,
	/* A PSN further off than this is a QP that was reset and connected anew. */
	RESTART_DISTANCE = 1 << 18,
};

/* A READ, an atomic, a flush or an atomic write. */
struct fetch {
	uint64_t psn, address;
	uint64_t frame, time; /* of the newest request for any of it */
	uint64_t original;    /* an atomic's result, if `has_result`; the checker's to set */
	uint32_t length;
	uint32_t vague_psns; /* if its length was cut off: how many PSNs it is known to have */
	uint8_t operation;
	bool has_result, was_repeated;
	bool is_original; /* it follows the packet before, so is not the rest of an earlier READ */
};

/* What tells why a requester goes back. It is losses.c's. */
struct recovery {
	uint64_t nak_psn;	       /* of a NAK of any kind that is yet to be obeyed */
	uint64_t missing_psn;	       /* the last that a NAK showed to be missing */
	uint64_t late_psn, late_count; /* late requests that may turn out to begin a retry */
	uint64_t retry_psn;	       /* where the requester last went back to */
	uint64_t due_psn;	       /* one past the newest request that demands an answer */
	uint64_t response_frame, response_psn; /* the newest response that is not known as lost */
	uint16_t response_segment;
	bool is_retrying;
	bool is_blind;	       /* the snap length hides whether responses are ACKs or NAKs */
	bool may_hide_answers; /* the newest response may be a GSO run that was cut */
};

struct sequence {
	uint64_t first_psn;
	uint64_t next_psn;     /* one past the newest, at the least; 0 before any request */
	uint64_t previous_psn; /* of the request that was seen last */
	uint64_t whole_since;  /* no packet from this PSN on is missing */
	uint64_t acked_psn;    /* one past the newest that a response has covered */
	uint64_t early_psn;    /* the same, of responses that came before their requests */
	uint64_t asked_psn;    /* by a sequence NAK that is yet to be obeyed */
	uint64_t fatal_psn;
	bool has_gaps;
	uint32_t open_read; /* the newest request is a READ of this length, and the MTU unknown */
	uint32_t open_psns; /* the newest request is vague, and may have so many more PSNs */
	uint32_t messages, sends;
	uint32_t rounds; /* how often the requester went back */
	uint32_t most_in_flight;

	struct sent *sent; /* by PSN */
	uint32_t sent_size;
	struct fetch *fetches;
	uint32_t fetch_count;
	struct recovery recovery;
};

static inline uint64_t extend_psn(const struct sequence *sequence, uint32_t psn)
{
	return sequence->next_psn +
	       (uint64_t)(int64_t)psn_offset(sequence->next_psn & PSN_MASK, psn);
}

static inline unsigned int wire_psn(uint64_t psn)
{
	return psn & PSN_MASK;
}

/* One past the last PSN that the requests may have. */
static inline uint64_t sequence_reach(const struct sequence *sequence)
{
	return sequence->next_psn + sequence->open_read / SMALLEST_MTU + sequence->open_psns;
}

/* What is remembered of a PSN, be it only a response; or NULL. */
static inline struct sent *sequence_slot(const struct sequence *sequence, uint64_t psn)
{
	struct sent *sent =
		sequence->sent_size ? &sequence->sent[psn & (sequence->sent_size - 1)] : NULL;

	return sent && sent->psn == psn ? sent : NULL;
}

/* The request with that PSN, or NULL. */
static inline struct sent *sequence_sent(const struct sequence *sequence, uint64_t psn)
{
	struct sent *sent = sequence_slot(sequence, psn);

	return sent && sent->frame ? sent : NULL;
}

/* The others are answered by any ACK that covers them. */
static inline bool operation_is_fetch(enum operation operation)
{
	return operation > OPERATION_WRITE;
}

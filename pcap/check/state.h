/* What the checker remembers of a flow's requests and their responses: shared by its own files. */
#pragma once

#include "pcap/check/checker.h"

enum {
	SMALLEST_MTU = 256,
	REMEMBERED_FETCHES = 32,
	/* A PSN further off than this is a QP that was reset and connected anew. */
	RESTART_DISTANCE = 1 << 18,
};

/* A request packet. PSNs are counted in 64 bits, from a first one well above 0. */
struct sent {
	uint64_t psn;
	uint64_t time;	   /* of its newest copy */
	uint32_t digest;   /* of its headers */
	uint32_t messages; /* that had ended by it */
	uint32_t sends;	   /* the SENDs among them */
	uint16_t ip_id;	   /* of its newest copy */
	uint16_t length;
	uint8_t opcode;
};

/* A READ, an atomic, a flush or an atomic write. */
struct fetch {
	uint64_t psn, address, original;
	uint32_t length;
	uint8_t operation;
	bool has_result, was_repeated;
	bool is_original; /* it follows the packet before, so it is not the rest of an earlier READ
			   */
};

struct history {
	uint64_t first_psn;
	uint64_t next_psn;    /* one past the newest; but see `open_read` */
	uint64_t whole_since; /* no packet from this PSN on is missing */
	bool has_gaps;
	bool has_retries; /* that no RNR NAK explains */
	/* The newest request is a READ of this length, and the MTU is unknown. */
	uint32_t open_read;
	uint32_t mtu;
	bool has_peers_mtu; /* learnt from responses, so only as sure as the pairing */
	uint32_t messages, sends;

	/* The newest message. */
	uint8_t operation; /* if it is under way */
	bool knows_length;
	uint64_t length_left;

	struct sent *sent; /* by PSN; it grows with what is in flight */
	uint32_t sent_size;
	struct fetch *fetches;
	uint32_t fetch_count;

	uint64_t acked_psn; /* one past the newest that a response has covered */
	uint64_t msn_psn;   /* the same, of the response that had `msn` */
	uint32_t msn;
	bool msn_is_exact; /* it came in a plain ACK */
	uint64_t fatal_psn;

	/* A response that came before its request. */
	uint64_t early_psn, early_frame;
	uint32_t early_msn;
	/* An ACK in this flow, from before the other direction was known. */
	uint64_t unpaired_frame;
	uint32_t unpaired_psn, unpaired_msn;
	/* A sequence NAK that is yet to be obeyed. */
	uint64_t nak_psn, wrong_retry_frame, wrong_retry_psn, wrong_retry_time;
	unsigned int wrong_retries;
	bool awaits_retry;
	/* An RNR NAK that is yet to be obeyed. */
	uint64_t rnr_psn, rnr_delay;
	uint32_t rnr_msn;
	unsigned int hasty_retries;
};

static inline struct history *history_of(const struct flow *flow)
{
	return (struct history *)flow->extra;
}

static inline uint64_t extend_psn(const struct history *history, uint32_t psn)
{
	return history->next_psn + (uint64_t)(int64_t)psn_offset(history->next_psn & PSN_MASK, psn);
}

/* These return NULL for what is not remembered. */
struct sent *history_sent(const struct history *history, uint64_t psn);
struct fetch *history_fetch(const struct history *history, uint64_t psn);
void history_forget(struct history *history);

/* Learns the path MTU from a packet, or holds it to the one that is known. False if it is wrong. */
bool check_mtu(struct checker *checker, struct flow *flow);

struct text {
	char text[96];
};

/* For use inside one expression. */
__attribute__((format(printf, 1, 2))) struct text say(const char *format, ...);

/* These report about the frame being checked; the `_at` form about another. */
void violation(struct checker *checker, enum rule rule, struct text expected, struct text seen);
void violation_at(struct checker *checker, uint64_t frame, enum rule rule, struct text expected,
		  struct text seen);
void remark(struct checker *checker, enum rule rule, struct text seen);

/* For what takes both directions to see: silent if they may have been wrongly paired. */
void pair_violation(struct checker *checker, const struct flow *requests, uint64_t frame,
		    enum rule rule, struct text expected, struct text seen);

/* Returns false if the packet is too damaged or strange to be followed further. */
bool check_packet(struct checker *checker);
void check_cm(struct checker *checker);
void check_request(struct checker *checker, struct flow *flow);
void check_response(struct checker *checker, struct flow *flow);

/* For a request that is sent again, at `psn`. */
void check_retry(struct checker *checker, struct flow *flow, uint64_t psn);

static inline unsigned int wire_psn(uint64_t psn)
{
	return psn & PSN_MASK;
}

static inline const char *opcode_name(uint8_t opcode)
{
	return opcode_table[opcode].name;
}

/* What the rules remember of a flow, beyond the model: shared by the checker's own files. */
#pragma once

#include "pcap/check/checker.h"

struct history {
	uint64_t counted_since; /* the model's count of messages holds from this PSN on */
	bool has_retries;	/* that no RNR NAK explains */

	/* The newest message. */
	uint8_t operation; /* if it is under way */
	bool knows_length;
	bool follows_vague; /* the newest packet was cut short, and not judged */
	uint64_t length_left;

	uint64_t msn_psn; /* one past the PSN of the response that had `msn` */
	uint32_t msn;
	bool msn_is_exact;  /* it came in a plain ACK */
	uint64_t fatal_psn; /* of a NAK that nothing should follow */

	/* A response that came before its request. */
	uint64_t early_psn, early_frame;
	uint32_t early_msn;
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

/* Holds a packet's payload to the path MTU. False if it is wrong. */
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

static inline const char *opcode_name(uint8_t opcode)
{
	return opcode_table[opcode].name;
}

/*
 * Judges packets against the protocol. It rests on wire alone, or it would share the engine's bugs.
 * It calls something a violation only if no lost, repeated or reordered frame could explain it.
 */
#pragma once

#include "pcap/check/rules.h"
#include "pcap/flow/flows.h"

struct finding {
	enum rule rule;
	uint64_t frame;		     /* may be an earlier one than is being checked */
	const struct flow *flow;     /* or NULL */
	char expected[96], seen[96]; /* only a violation has `expected` */
};

struct checker {
	void (*report)(struct checker *checker, const struct finding *finding);
	uint64_t counts[RULE_COUNT];
	uint8_t least_ack_timeout; /* the code that is assumed where no CM exchange tells */
	struct flows flows;
	const struct rdma_frame *frame; /* being checked */
	const struct flow *flow;
	struct suspicion *suspicions; /* that wait for the end of the capture */
	unsigned int suspicion_count;
};

/* Returns false without memory; checker_release is due either way. */
bool checker_init(struct checker *checker,
		  void (*report)(struct checker *, const struct finding *));
void checker_release(struct checker *checker);

/* Returns the packet's flow, or NULL if it has none: a datagram, or a packet too damaged. */
const struct flow *checker_add(struct checker *checker, const struct rdma_frame *frame);

/* Reports what only the end of the capture shows. */
void checker_finish(struct checker *checker);

uint64_t checker_count(const struct checker *checker, enum finding_class class);

/* Gathers packets into operations, and reports each as soon as its outcome is known. */
#pragma once

#include "pcap/read/flows.h"

/* For each direction of a connection, and for the CM. One more has the oldest reported as it is. */
#define MAX_OPEN_MESSAGES 4096

struct message {
	const char *service, *operation, *status;
	enum carrier carrier;
	struct in6_addr source, destination;
	uint32_t dest_qp, psn;
	uint64_t first_frame, last_frame;
	uint64_t time, latency; /* the latency is NEVER if the capture does not show it */
	uint64_t bytes;
	uint64_t packets; /* repeats and READ responses too, but no ACKs */
	uint32_t retries;
	bool has_immediate, is_partial; /* partial: its first or last packet was not seen */
	uint32_t immediate;
};

struct messages {
	void (*report)(struct messages *messages, const struct message *message);
	struct sender **senders; /* by the flow's index */
	struct list handshakes;
	unsigned int handshake_count;
	bool is_out_of_memory;
};

/* Returns false without memory; messages_finish is due either way. */
bool messages_init(struct messages *messages,
		   void (*report)(struct messages *, const struct message *));

/* `flow` is NULL for a datagram. */
void messages_add(struct messages *messages, const struct rdma_frame *frame,
		  const struct flow *flow);

/* Reports what is still open, and frees everything. */
void messages_finish(struct messages *messages);

/* Such as "remote-access". */
const char *nak_name(uint8_t code);

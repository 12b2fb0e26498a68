/* Gathers packets into operations, and reports each as soon as its outcome is known. */
#pragma once

#include "pcap/flow/flows.h"

/* For each direction of a connection, and for the CM. One more has the oldest reported as it is. */
#define MAX_OPEN_MESSAGES 4096

#define NAMED_LOSSES 4

struct message {
	uint64_t id; /* from 1, in the order in which they began */
	const char *service, *operation, *status;
	enum carrier carrier;
	struct in6_addr source, destination;
	uint32_t dest_qp, psn;
	uint64_t first_frame, last_frame;
	uint64_t time, latency; /* the latency is NEVER if the capture does not show it */
	uint64_t bytes;
	uint64_t packets; /* repeats and READ responses too, but no ACKs */
	uint32_t retries;
	uint32_t losses;
	struct loss lost[NAMED_LOSSES]; /* the first of them */
	/* Its first retransmission that repeats a frame of the capture; all 0 without one. */
	uint64_t retry_frame, repeats_frame, repeats_after;
	bool is_cut;			/* by the snap length, in a packet that `packets` counts */
	bool has_immediate, is_partial; /* partial: its first or last packet was not seen */
	uint32_t immediate;
};

struct messages {
	void (*report)(struct messages *messages, const struct message *message);
	struct sender **senders; /* by the flow's index */
	struct list handshakes;
	unsigned int handshake_count;
	uint64_t begun, current; /* ids: the newest, and that of the packet being added */
	bool is_out_of_memory;
};

/* Returns false without memory; messages_finish is due either way. */
bool messages_init(struct messages *messages,
		   void (*report)(struct messages *, const struct message *));

/* `seen` is what the model made of the frame. Returns the id of its operation, or 0. */
uint64_t messages_add(struct messages *messages, const struct rdma_frame *frame,
		      const struct sighting *seen);

/* Counts the loss towards its operation, if that is still open. */
void messages_add_loss(struct messages *messages, const struct loss *loss);

/* Reports what is still open, and frees everything. */
void messages_finish(struct messages *messages);

/* Such as "remote-access". */
const char *nak_name(uint8_t code);

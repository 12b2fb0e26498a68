/*
 * Sorts packets into flows: all that goes from one address to one QP. Two flows make a connection.
 * The CM's messages say which; without them, a response's PSN has to show whose it is.
 */
#pragma once

#include "pcap/read/rdma_frame.h"
#include "transport/base/list.h"

#define MAX_FLOWS 262144

struct flow {
	struct in6_addr source, destination;
	uint32_t dest_qp;
	enum service service;
	enum carrier carrier;
	unsigned int index; /* in order of appearance */
	struct flow *peer;  /* the other direction, once that is known */
	uint64_t first_frame;

	/* From the CM, if `is_announced`. A QP that is connected anew gets a new flow. */
	bool is_announced;
	uint32_t starting_psn, mtu;
	uint8_t ack_timeout;

	/* The span of its requests. A READ's may be longer, by the path MTU. */
	bool has_requests, has_responses;
	uint32_t first_psn, last_psn, last_reach;
	uint32_t first_answered_psn;
	uint64_t last_request_at;
	uint16_t source_port;

	struct flow *next_in_bucket;
	struct list link, unpaired;
	_Alignas(max_align_t) unsigned char extra[]; /* zeroed, for the user */
};

/* A connection as the CM sets it up. */
struct exchange {
	struct in6_addr client, server;
	uint32_t client_id, server_id;
	uint32_t client_qpn, server_qpn;
	uint32_t client_psn; /* that the client expects */
	uint64_t transaction;
	uint8_t mtu, ack_timeout, responder_resources, initiator_depth;
	enum service service;
	unsigned int seen;	       /* a bit for each kind of message, from CM_REQ */
	uint64_t dreq_transactions[2]; /* of the server, and of the client */
	bool has_dreq[2];
	struct exchange *next_in_bucket;
};

struct flows {
	size_t extra_size;
	struct flow **buckets;
	struct exchange **exchanges;
	struct list all, unpaired;
	unsigned int count, exchange_count;
};

/* Returns false without memory. */
bool flows_init(struct flows *flows, size_t extra_size);
void flows_release(struct flows *flows);

/* For a decoded packet that is no datagram. Returns NULL past MAX_FLOWS, or without memory. */
struct flow *flows_add(struct flows *flows, const struct rdma_frame *frame);

/* The newest flow to that QP, or NULL. */
const struct flow *flows_find(const struct flows *flows, const struct in6_addr *source,
			      const struct in6_addr *destination, uint32_t dest_qp);

/* The exchange that a CM message belongs to, or NULL; as it was before that message. */
struct exchange *flows_find_exchange(const struct flows *flows, const struct rdma_frame *frame);
void flows_add_cm(struct flows *flows, const struct rdma_frame *frame);

bool exchange_is_from_client(const struct exchange *exchange, const struct rdma_frame *frame);

/* False if the pairing rests on PSNs that another flow between the same hosts has too. */
bool flows_is_surely_paired(const struct flows *flows, const struct flow *requests);

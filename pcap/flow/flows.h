/*
 * The model of a capture that check, decode and replay share. It sorts packets into flows: all that
 * goes from one address to one QP. Two flows make a connection.
 * The CM's messages say which; without them, a response's PSN has to show whose it is.
 */
#pragma once

#include "pcap/flow/cut.h"
#include "pcap/flow/sequence.h"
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
	uint32_t starting_psn, announced_mtu;
	uint8_t ack_timeout;

	uint32_t mtu;	    /* 0 until the CM or a full packet shows it */
	bool has_peers_mtu; /* learnt from responses, so only as sure as the pairing */
	struct sequence sequence;
	struct stray_ack stray;

	/* The span of its requests, by which responses find it. A READ's may be longer, by the path
	 * MTU. */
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
	struct sighting sighting; /* of the packet that was added last */
	void (*report_loss)(struct flows *flows, const struct loss *loss); /* may be NULL */
	uint64_t losses, retransmissions;

	size_t remembered; /* request packets, in all flows */
	bool has_stray_responses;
	bool misses_frames; /* a request that the capture lacks was acknowledged */
	size_t extra_size;
	struct flow **buckets;
	struct exchange **exchanges;
	struct list all, unpaired;
	unsigned int count, exchange_count;
};

/* Returns false without memory. */
bool flows_init(struct flows *flows, size_t extra_size);
void flows_release(struct flows *flows);

/*
 * For a packet whose opcode is known. It sets `sighting`, and reports the losses that the packet
 * shows. Returns NULL past MAX_FLOWS, or without memory.
 */
struct flow *flows_add(struct flows *flows, const struct rdma_frame *frame);

/* Reports the losses that only the end of the capture shows. */
void flows_finish(struct flows *flows);

/* The READ or atomic that has this PSN, or NULL if none is remembered. */
struct fetch *flow_fetch(const struct flow *flow, uint64_t psn);

/* The newest flow to that QP, or NULL. */
const struct flow *flows_find(const struct flows *flows, const struct in6_addr *source,
			      const struct in6_addr *destination, uint32_t dest_qp);

/* The exchange that a CM message belongs to, or NULL; as it was before that message. */
struct exchange *flows_find_exchange(const struct flows *flows, const struct rdma_frame *frame);
void flows_add_cm(struct flows *flows, const struct rdma_frame *frame);

bool exchange_is_from_client(const struct exchange *exchange, const struct rdma_frame *frame);

/* False if the pairing rests on PSNs that another flow between the same hosts has too. */
bool flows_is_surely_paired(const struct flows *flows, const struct flow *requests);

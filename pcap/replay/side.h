/* One QP in an engine of its own, whose network, memory and clock are the replay's. */
#pragma once

#include "transport/engine/qp.h"
#include "transport/engine/route.h"

struct side_config {
	enum service service;
	uint32_t qpn, dest_qp, psn, mtu, qkey;
};

struct side {
	struct engine engine;
	struct network network;
	struct memory memory;
	struct observer observer;
	struct pd *pd;
	struct cq *cq;
	struct qp *qp;
	struct region *region; /* all of memory */
	struct region *window;
	struct ah ah;

	/* The only memory whose contents are known. */
	uint64_t known_address;
	const uint8_t *known_bytes;
	size_t known_length;
	uint64_t original; /* what the next atomic finds */
	uint64_t placed;   /* bytes written by the last packet */

	bool may_send;
	size_t sent_length;
	struct packet sent;
	uint8_t sent_bytes[MAX_PACKET_LENGTH];
};

/* Returns a QP that is ready to send, or NULL without memory. */
struct side *side_open(const struct side_config *config);
void side_close(struct side *side);

/* The network is paused but for this call, which lets one packet out. NULL if none is waiting. */
const struct packet *side_pull(struct side *side);

/* Delivers a packet. Its payload must be at most MAX_PAYLOAD_LENGTH. */
void side_push(struct side *side, struct packet packet);

/* Moves the clock on to the QP's timer. */
void side_wait(struct side *side);

/* Empties the CQ, and returns the first status that is no success, if any. */
enum ibv_wc_status side_poll(struct side *side);

/* The key of a bound window, for a SEND to invalidate. */
uint32_t side_window_key(struct side *side);

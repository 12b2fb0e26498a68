/* --fault: a link of its own between the engine and the real one. Shared by this folder's files. */
#pragma once

#include "provider/faults/rulebook.h"
#include "provider/faults/tries.h"
#include "provider/nic/instrument.h"

struct qp_record {
	uint32_t nth;		      /* among the QPs that the NIC has made, from 1 */
	uint32_t datagrams;	      /* received */
	bool has_acked, ack_was_lost; /* of the last, by a rule for what is sent */
	uint8_t last_ack[ACK_LENGTH];
	struct route route;
};

struct faults {
	struct instrument instrument;
	struct link link;
	struct link *inner;
	struct observer *observer; /* the engine's */
	struct rulebook *book;
	struct fault_queue queue;
	bool is_paused; /* a packet that is due waits for the link */
	bool loses_inbound;
	struct {
		const struct route *route;
		uint8_t *bytes;
		size_t length;
	} claim;
	struct {
		link_deliver *deliver; /* NULL outside a receive */
		void *context;
	} receiver;

	bool is_down;
	const struct booked_rule *dooming; /* the rule that fails the NIC */
	uint64_t up_at, port_due;

	uint32_t qp_count;
	struct qp_record qps[QPS_PER_SLOT];
	struct tries tries;
};

static inline struct faults *faults_of(struct instrument *instrument)
{
	return container_of(instrument, struct faults, instrument);
}

static inline struct qp_record *record_of(struct faults *faults, uint32_t qpn)
{
	return &faults->qps[qpn % QPS_PER_SLOT];
}

/* Says what a rule has done, the first time that it does. */
__attribute__((format(printf, 2, 3))) void faults_announce(const struct booked_rule *booked,
							   const char *format, ...);

/* Makes `faults->link` stand for `faults->inner`. */
void packets_init(struct faults *faults);

/* Sends the packets that are still held back, and drops those that were coming in. */
void packets_release_all(struct faults *faults);

/* For a QP that is going. */
void packets_repeat_last_ack(struct faults *faults, uint32_t qpn);

/* Counts a packet for the rules of the port. */
void port_note_packet(struct faults *faults, const struct occasion *occasion);

/* Has the agent lose the run's MADs until then, if this is the NIC that serves rdma_cm. */
void port_tell_cm(struct faults *faults, uint64_t down_until);

/* Does what is due. Not from within the engine. */
void port_tick(struct faults *faults, uint64_t now);

int requests_post_send(struct instrument *self, struct qp *qp, const struct ibv_send_wr *wr);

/* Returns true if a rule has failed the receive that this packet is for. */
bool requests_fail_receive(struct faults *faults, const struct packet *packet);

/* Shared by this folder's files. */
#pragma once

#include "provider/faults/rulebook.h"
#include "provider/faults/tries.h"
#include "provider/verbs/device.h"

struct qp_record {
	uint32_t nth;	    /* among the QPs that the device has made, from 1 */
	uint32_t datagrams; /* received */
	bool ack_is_in_doubt;
	uint8_t last_ack[ACK_LENGTH];
	struct route route;
};

struct faults {
	struct network network;
	struct device *device;
	struct rulebook *book;
	struct fault_queue queue;
	bool is_paused; /* a packet that is due waits for the link */
	bool loses_inbound;
	struct {
		const struct route *route;
		uint8_t *bytes;
		size_t length;
	} claim;

	bool is_down;
	const struct booked_rule *dooming; /* the rule that fails the device */
	uint64_t up_at, port_due;

	uint32_t qp_count;
	struct qp_record qps[QPS_PER_SLOT];
	struct tries tries;
};

static inline struct qp_record *record_of(struct faults *faults, uint32_t qpn)
{
	return &faults->qps[qpn % QPS_PER_SLOT];
}

/* Says what a rule has done, the first time that it does. */
__attribute__((format(printf, 2, 3))) void faults_announce(const struct booked_rule *booked,
							   const char *format, ...);

extern const struct network_ops faulty_network_ops;

/* Passes on the packets that are due by then. */
void packets_release(struct faults *faults, uint64_t until);

/* Counts a packet for the rules of the port. */
void port_note_packet(struct faults *faults, const struct occasion *occasion);
void port_tick(struct faults *faults, uint64_t now);

/* Returns true if a rule has failed the receive that this packet is for. */
bool requests_fail_receive(struct faults *faults, struct qp *qp, const struct packet *packet);

/* The connection manager's messages: 256-byte management datagrams between QP1s. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAD_LENGTH 256
#define GSI_QPN 1
#define GSI_QKEY 0x80010000U
#define MAX_CM_PRIVATE_DATA 224

/* The MAD's attribute ID. */
enum cm_kind {
	CM_REQ = 0x10,
	CM_MRA,
	CM_REJ,
	CM_REP,
	CM_RTU,
	CM_DREQ,
	CM_DREP,
	CM_SIDR_REQ,
	CM_SIDR_REP,
};

/* What an MRA or a REJ answers. */
enum cm_subject {
	CM_SUBJECT_REQ,
	CM_SUBJECT_REP,
	CM_SUBJECT_OTHER,
};

enum cm_reject_reason {
	CM_REJECT_NO_RESOURCES = 3,
	CM_REJECT_TIMEOUT = 4,
	CM_REJECT_UNSUPPORTED = 5,
	CM_REJECT_INVALID_COMM_ID = 6,
	CM_REJECT_INVALID_SERVICE_ID = 8,
	CM_REJECT_INVALID_TRANSPORT = 9,
	CM_REJECT_STALE_CONNECTION = 10,
	CM_REJECT_INVALID_GID = 12,
	CM_REJECT_INVALID_MTU = 26,
	CM_REJECT_CONSUMER = 28,
};

enum cm_sidr_status {
	CM_SIDR_SUCCESS,
	CM_SIDR_UNSUPPORTED,
	CM_SIDR_REJECTED,
};

/* A REQ's transport service type. XRC is RC with `extended_transport` 1. */
enum cm_transport {
	CM_TRANSPORT_RC,
	CM_TRANSPORT_UC,
};

/*
 * Any message, in host order. "Local" is the sender's side. A field that a kind does not have is
 * ignored by encoding, and 0 after decoding.
 */
struct cm_message {
	enum cm_kind kind;
	uint64_t transaction;
	uint32_t local_id; /* in SIDR messages, the request ID */
	uint32_t remote_id;
	uint64_t service_id;
	uint64_t guid;
	uint32_t qkey;
	uint32_t qpn;	       /* the sender's; but in a DREQ, the receiver's */
	uint32_t xrc_qpn;      /* where an XRC REP has `qpn` on the wire */
	uint32_t starting_psn; /* that the sender expects to receive */
	uint16_t pkey;
	uint8_t responder_resources, initiator_depth;
	uint8_t transport, extended_transport;
	uint8_t flow_control, srq;
	uint8_t retry_count, rnr_retry_count;
	uint8_t mtu; /* a code */
	uint8_t local_timeout, remote_timeout, max_cm_retries;

	/* A REQ's primary path. */
	struct in6_addr local_gid, remote_gid;
	uint16_t local_lid, remote_lid;
	uint32_t flow_label;
	uint8_t packet_rate, traffic_class, hop_limit, service_level, subnet_local, ack_timeout;

	uint8_t target_ack_delay, failover; /* REP */
	uint8_t subject;		    /* MRA and REJ */
	uint8_t service_timeout;	    /* MRA */
	uint16_t reason;		    /* REJ */
	uint8_t info_length;
	uint64_t info; /* the first bytes of a REJ's additional information: a GUID, after a timeout
			*/
	uint8_t status; /* SIDR REP */

	uint8_t private_data[MAX_CM_PRIVATE_DATA]; /* cm_private_length bytes of it */
};

/* One field of a kind of message. Encoding and decoding both follow these. */
struct cm_field {
	const char *name;
	uint16_t first_bit, bits; /* after the MAD's header; 128 bits are a GID */
	uint16_t offset, size;	  /* in struct cm_message */
};

/* Ends with a field that has no name. */
const struct cm_field *cm_fields(enum cm_kind kind);
uint64_t cm_field_value(const struct cm_field *field, const struct cm_message *message);

const char *cm_kind_name(enum cm_kind kind);
const char *cm_reject_reason_text(uint16_t reason);
size_t cm_private_length(enum cm_kind kind);

/* Returns 0, -EMSGSIZE, or -EPROTONOSUPPORT for another class, version, method or attribute. */
int cm_message_decode(struct cm_message *message, const uint8_t *mad, size_t length);
void cm_message_encode(const struct cm_message *message, uint8_t mad[MAD_LENGTH]);

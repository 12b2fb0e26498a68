#include "transport/wire/mad.h"

#include <errno.h>

#include "transport/base/util.h"
#include "transport/wire/bytes.h"

enum {
	MAD_HEADER_LENGTH = 24,
	TRANSACTION_OFFSET = 8,
	ATTRIBUTE_OFFSET = 16,
	GID_BITS = 128,
};

/* Base version 1, the CM's class, class version 2, and the method Send. */
static const uint8_t mad_start[] = { 0x01, 0x07, 0x02, 0x03 };

#define FIELD(member, byte, bit, width) \
	{ \
		.name = #member, .first_bit = 8 * (byte) + (bit), .bits = (width), \
		.offset = offsetof(struct cm_message, member), \
		.size = sizeof(((struct cm_message *)0)->member) \
	}
#define IDS FIELD(local_id, 0, 0, 32), FIELD(remote_id, 4, 0, 32)

static const struct cm_field req_fields[] = {
	FIELD(local_id, 0, 0, 32),
	FIELD(service_id, 8, 0, 64),
	FIELD(guid, 16, 0, 64),
	FIELD(qkey, 28, 0, 32),
	FIELD(qpn, 32, 0, 24),
	FIELD(responder_resources, 35, 0, 8),
	FIELD(initiator_depth, 39, 0, 8),
	FIELD(remote_timeout, 43, 0, 5),
	FIELD(transport, 43, 5, 2),
	FIELD(flow_control, 43, 7, 1),
	FIELD(starting_psn, 44, 0, 24),
	FIELD(local_timeout, 47, 0, 5),
	FIELD(retry_count, 47, 5, 3),
	FIELD(pkey, 48, 0, 16),
	FIELD(mtu, 50, 0, 4),
	FIELD(rnr_retry_count, 50, 5, 3),
	FIELD(max_cm_retries, 51, 0, 4),
	FIELD(srq, 51, 4, 1),
	FIELD(extended_transport, 51, 5, 3),
	FIELD(local_lid, 52, 0, 16),
	FIELD(remote_lid, 54, 0, 16),
	FIELD(local_gid, 56, 0, GID_BITS),
	FIELD(remote_gid, 72, 0, GID_BITS),
	FIELD(flow_label, 88, 0, 20),
	FIELD(packet_rate, 91, 2, 6),
	FIELD(traffic_class, 92, 0, 8),
	FIELD(hop_limit, 93, 0, 8),
	FIELD(service_level, 94, 0, 4),
	FIELD(subnet_local, 94, 4, 1),
	FIELD(ack_timeout, 95, 0, 5),
	{ 0 },
};

static const struct cm_field mra_fields[] = {
	IDS,
	FIELD(subject, 8, 0, 2),
	FIELD(service_timeout, 9, 0, 5),
	{ 0 },
};

static const struct cm_field rej_fields[] = {
	IDS,
	FIELD(subject, 8, 0, 2),
	FIELD(info_length, 9, 0, 7),
	FIELD(reason, 10, 0, 16),
	FIELD(info, 12, 0, 64),
	{ 0 },
};

static const struct cm_field rep_fields[] = {
	IDS,
	FIELD(qkey, 8, 0, 32),
	FIELD(qpn, 12, 0, 24),
	FIELD(xrc_qpn, 16, 0, 24),
	FIELD(starting_psn, 20, 0, 24),
	FIELD(responder_resources, 24, 0, 8),
	FIELD(initiator_depth, 25, 0, 8),
	FIELD(target_ack_delay, 26, 0, 5),
	FIELD(failover, 26, 5, 2),
	FIELD(flow_control, 26, 7, 1),
	FIELD(rnr_retry_count, 27, 0, 3),
	FIELD(srq, 27, 3, 1),
	FIELD(guid, 28, 0, 64),
	{ 0 },
};

static const struct cm_field id_fields[] = { IDS, { 0 } };
static const struct cm_field dreq_fields[] = { IDS, FIELD(qpn, 8, 0, 24), { 0 } };

static const struct cm_field sidr_req_fields[] = {
	FIELD(local_id, 0, 0, 32),
	FIELD(pkey, 4, 0, 16),
	FIELD(service_id, 8, 0, 64),
	{ 0 },
};

static const struct cm_field sidr_rep_fields[] = {
	FIELD(local_id, 0, 0, 32),
	FIELD(status, 4, 0, 8),
	FIELD(info_length, 5, 0, 8),
	FIELD(qpn, 8, 0, 24),
	FIELD(service_id, 12, 0, 64),
	FIELD(qkey, 20, 0, 32),
	{ 0 },
};

/* The private data always ends the MAD. */
static const struct {
	const char *name;
	const struct cm_field *fields;
	size_t private_length;
} kinds[] = {
	[CM_REQ] = { "REQ", req_fields, 92 },
	[CM_MRA] = { "MRA", mra_fields, 222 },
	[CM_REJ] = { "REJ", rej_fields, 148 },
	[CM_REP] = { "REP", rep_fields, 196 },
	[CM_RTU] = { "RTU", id_fields, 224 },
	[CM_DREQ] = { "DREQ", dreq_fields, 220 },
	[CM_DREP] = { "DREP", id_fields, 224 },
	[CM_SIDR_REQ] = { "SIDR_REQ", sidr_req_fields, 216 },
	[CM_SIDR_REP] = { "SIDR_REP", sidr_rep_fields, 136 },
};

const struct cm_field *cm_fields(enum cm_kind kind)
{
	return kinds[kind].fields;
}

const char *cm_kind_name(enum cm_kind kind)
{
	return kinds[kind].name;
}

size_t cm_private_length(enum cm_kind kind)
{
	return kinds[kind].private_length;
}

const char *cm_reject_reason_text(uint16_t reason)
{
	static const char *const texts[] = {
		[CM_REJECT_NO_RESOURCES] = "no resources",
		[CM_REJECT_TIMEOUT] = "timeout",
		[CM_REJECT_UNSUPPORTED] = "unsupported request",
		[CM_REJECT_INVALID_COMM_ID] = "invalid communication ID",
		[CM_REJECT_INVALID_SERVICE_ID] = "invalid service ID",
		[CM_REJECT_INVALID_TRANSPORT] = "invalid transport service type",
		[CM_REJECT_STALE_CONNECTION] = "stale connection",
		[CM_REJECT_INVALID_GID] = "invalid GID",
		[CM_REJECT_INVALID_MTU] = "invalid path MTU",
		[CM_REJECT_CONSUMER] = "consumer reject",
	};

	return reason < ARRAY_SIZE(texts) && texts[reason] ? texts[reason] : "other reason";
}

union number {
	uint8_t u8;
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;
};

uint64_t cm_field_value(const struct cm_field *field, const struct cm_message *message)
{
	union number number = { .u64 = 0 };

	memcpy(&number, (const char *)message + field->offset,
	       min_u64(field->size, sizeof(number)));
	if (field->size == sizeof(number.u8))
		return number.u8;
	if (field->size == sizeof(number.u16))
		return number.u16;
	return field->size == sizeof(number.u32) ? number.u32 : number.u64;
}

static void set_value(const struct cm_field *field, struct cm_message *message, uint64_t value)
{
	union number number = { .u64 = value };

	if (field->size == sizeof(number.u8))
		number.u8 = (uint8_t)value;
	else if (field->size == sizeof(number.u16))
		number.u16 = (uint16_t)value;
	else if (field->size == sizeof(number.u32))
		number.u32 = (uint32_t)value;
	memcpy((char *)message + field->offset, &number, field->size);
}

/* No number crosses the eight bytes from its first, and all lie well before the MAD's end. */
static unsigned int shift_of(const struct cm_field *field)
{
	return 64 - field->first_bit % 8 - field->bits;
}

static uint64_t mask_of(const struct cm_field *field)
{
	return UINT64_MAX >> (64 - field->bits);
}

int cm_message_decode(struct cm_message *message, const uint8_t *mad, size_t length)
{
	uint16_t kind;

	if (length != MAD_LENGTH)
		return -EMSGSIZE;
	kind = load16(mad + ATTRIBUTE_OFFSET);
	if (memcmp(mad, mad_start, sizeof(mad_start)) || kind >= ARRAY_SIZE(kinds) ||
	    !kinds[kind].name)
		return -EPROTONOSUPPORT;
	*message = (struct cm_message){ .kind = kind,
					.transaction = load64(mad + TRANSACTION_OFFSET) };
	for (const struct cm_field *field = kinds[kind].fields; field->name; field++) {
		const uint8_t *at = mad + MAD_HEADER_LENGTH + field->first_bit / 8;

		if (field->bits == GID_BITS)
			memcpy((char *)message + field->offset, at, field->size);
		else
			set_value(field, message, load64(at) >> shift_of(field) & mask_of(field));
	}
	memcpy(message->private_data, mad + MAD_LENGTH - kinds[kind].private_length,
	       kinds[kind].private_length);
	return 0;
}

void cm_message_encode(const struct cm_message *message, uint8_t mad[MAD_LENGTH])
{
	size_t private_length = kinds[message->kind].private_length;

	memset(mad, 0, MAD_LENGTH);
	memcpy(mad, mad_start, sizeof(mad_start));
	store64(mad + TRANSACTION_OFFSET, message->transaction);
	store16(mad + ATTRIBUTE_OFFSET, (uint16_t)message->kind);
	for (const struct cm_field *field = kinds[message->kind].fields; field->name; field++) {
		uint8_t *at = mad + MAD_HEADER_LENGTH + field->first_bit / 8;

		if (field->bits == GID_BITS)
			memcpy(at, (const char *)message + field->offset, field->size);
		else
			store64(at, load64(at) | (cm_field_value(field, message) & mask_of(field))
							 << shift_of(field));
	}
	memcpy(mad + MAD_LENGTH - private_length, message->private_data, private_length);
}

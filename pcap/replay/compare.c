/* Compares a packet of the engine's with the device's, field by field. */
#include <inttypes.h>
#include <stdio.h>

#include "pcap/replay/stream.h"

#define TERM(id, name, text) { name, text },

const struct term freedom_terms[FREEDOM_COUNT] = { FREEDOMS(TERM) };
const struct term gap_terms[GAP_COUNT] = { GAPS(TERM) };

#define NOT_FREE FREEDOM_COUNT

static void report(const struct held *held, struct difference *difference)
{
	struct stream *stream = stream_of(held->flow);

	difference->flow = held->flow;
	difference->frame = held->frame;
	stream->tally.differences++;
	stream->replay->differences++;
	stream->replay->report(stream->replay, difference);
}

void differ(const struct held *held, const char *field, uint64_t ours, uint64_t theirs)
{
	struct difference difference = { .field = field };

	snprintf(difference.ours, sizeof(difference.ours), "0x%" PRIx64, ours);
	snprintf(difference.theirs, sizeof(difference.theirs), "0x%" PRIx64, theirs);
	report(held, &difference);
}

static void compare_opcodes(const struct packet *ours, const struct held *held)
{
	struct difference difference = { .field = "opcode" };

	if (ours->opcode == held->packet.opcode)
		return;
	snprintf(difference.ours, sizeof(difference.ours), "%s", opcode_table[ours->opcode].name);
	snprintf(difference.theirs, sizeof(difference.theirs), "%s",
		 opcode_table[held->packet.opcode].name);
	report(held, &difference);
}

static void compare_headers(const struct packet *ours, const struct held *held)
{
	const struct packet *theirs = &held->packet;
	bool are_acks = aeth_kind(ours) == AETH_ACK && aeth_kind(theirs) == AETH_ACK;
	bool may_ask = held->flow->service == SERVICE_RC && !packet_has(theirs, IS_RESPONSE);
#define FIELD(name, headers, freedom) \
	{ \
#name, ours->name, theirs->name, headers, freedom \
	}
	const struct {
		const char *name;
		uint64_t ours, theirs;
		unsigned int headers; /* that have it; 0 for the BTH */
		enum freedom freedom;
	} fields[] = {
		FIELD(solicited, 0, NOT_FREE),
		FIELD(migrated, 0, FREEDOM_MIGRATION),
		FIELD(pad, 0, NOT_FREE),
		FIELD(version, 0, NOT_FREE),
		FIELD(pkey, 0, FREEDOM_PARTITION),
		FIELD(fecn, 0, FREEDOM_CONGESTION),
		FIELD(becn, 0, FREEDOM_CONGESTION),
		FIELD(dest_qp, 0, NOT_FREE),
		FIELD(ack_request, 0, may_ask ? FREEDOM_ACK_REQUEST : NOT_FREE),
		FIELD(psn, 0, NOT_FREE),
		FIELD(qkey, HAS_DETH, NOT_FREE),
		FIELD(source_qp, HAS_DETH, NOT_FREE),
		FIELD(address, HAS_RETH | HAS_ATOMIC_ETH, NOT_FREE),
		FIELD(rkey, HAS_RETH | HAS_ATOMIC_ETH, NOT_FREE),
		FIELD(dma_length, HAS_RETH, NOT_FREE),
		FIELD(swap_add, HAS_ATOMIC_ETH, NOT_FREE),
		FIELD(compare, HAS_ATOMIC_ETH, NOT_FREE),
		FIELD(syndrome, HAS_AETH, are_acks ? FREEDOM_CREDITS : NOT_FREE),
		FIELD(msn, HAS_AETH, NOT_FREE),
		FIELD(original, HAS_ATOMIC_ACK_ETH, NOT_FREE),
		FIELD(immediate, HAS_IMMEDIATE | HAS_IETH, NOT_FREE),
		FIELD(payload_length, 0, NOT_FREE),
	};
#undef FIELD

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		unsigned int headers = fields[i].headers;

		if (fields[i].ours == fields[i].theirs ||
		    (headers && !(packet_has(ours, headers) && packet_has(theirs, headers))))
			continue;
		if (fields[i].freedom == NOT_FREE)
			differ(held, fields[i].name, fields[i].ours, fields[i].theirs);
		else
			stream_of(held->flow)->replay->freedoms[fields[i].freedom]++;
	}
}

static void compare_payloads(const struct packet *ours, const struct held *held)
{
	size_t length = min_u64(ours->payload_length, held->captured), at = 0;
	struct difference difference = { .field = "payload" };

	if (!memcmp(ours->payload, held->payload, length))
		return;
	while (ours->payload[at] == held->payload[at])
		at++;
	snprintf(difference.ours, sizeof(difference.ours), "0x%02x at byte %zu", ours->payload[at],
		 at);
	snprintf(difference.theirs, sizeof(difference.theirs), "0x%02x", held->payload[at]);
	report(held, &difference);
}

void compare(const struct packet *ours, const struct held *theirs)
{
	struct stream *stream = stream_of(theirs->flow);

	compare_opcodes(ours, theirs);
	compare_headers(ours, theirs);
	compare_payloads(ours, theirs);
	if (theirs->has_bad_icrc)
		differ(theirs, "icrc", theirs->right_icrc, theirs->icrc);
	stream->replay->freedoms[FREEDOM_PAD_BYTES] += theirs->has_odd_pad;
	stream->tally.operations |= BIT(packet_operation(&theirs->packet));
	stream->tally.compared++;
	stream->replay->compared++;
}

/* What responses must be like, given the requests in the other direction. */
#include "pcap/check/state.h"

#include <inttypes.h>

/* A response, with the requests that it concerns. */
struct response {
	struct checker *checker;
	const struct packet *packet;
	struct flow *requests;
	const struct sighting *seen;
	const struct sequence *sequence;
	struct history *history;
	uint64_t psn;
	bool is_nak;
};

static void blame(const struct response *response, enum rule rule, struct text expected,
		  struct text seen)
{
	pair_violation(response->checker, response->requests, response->checker->frame->number,
		       rule, expected, seen);
}

static void remark_nak(struct checker *checker, const struct packet *packet)
{
	static const char *const reasons[] = { [NAK_INVALID_REQUEST] = "invalid request",
					       [NAK_REMOTE_ACCESS] = "remote access error",
					       [NAK_REMOTE_OPERATION] = "remote operation error",
					       [NAK_INVALID_RD_REQUEST] = "invalid RD request" };

	if (aeth_kind(packet) == AETH_RNR_NAK)
		remark(checker, RULE_RNR_NAK,
		       say("PSN %u, wait %" PRIu64 " us", packet->psn,
			   rnr_delay(aeth_code(packet)) / MICROSECOND));
	else if (aeth_code(packet) == NAK_PSN_SEQUENCE)
		remark(checker, RULE_SEQUENCE_NAK, say("PSN %u", packet->psn));
	else
		remark(checker, RULE_FATAL_NAK,
		       say("PSN %u, %s", packet->psn, reasons[aeth_code(packet)]));
}

static void take_rnr_nak(const struct response *response)
{
	struct history *history = response->history;

	/* Two for one request: frames are missing or out of order, so times mean little. */
	history->has_retries |= history->rnr_psn == response->psn ||
				!sequence_sent(response->sequence, response->psn);
	history->rnr_psn = response->psn;
	history->rnr_msn = response->packet->msn;
	history->rnr_delay = rnr_delay(aeth_code(response->packet));
}

static void take_sequence_nak(const struct response *response)
{
	struct history *history = response->history;

	history->has_retries = true;
	if (response->psn < response->seen->acked_psn)
		return;
	if (history->nak_psn != response->psn)
		history->wrong_retries = 0;
	history->nak_psn = response->psn;
	history->awaits_retry = true;
}

static void take_nak(const struct response *response)
{
	struct history *history = response->history;

	/* A responder never takes back what it has acknowledged; but an old NAK can come late. */
	if (response->psn < history->msn_psn &&
	    psn_offset(history->msn, response->packet->msn) > 0 &&
	    !flow_fetch(response->requests, response->psn))
		blame(response, RULE_NAK_PSN, say("PSN %u or later", wire_psn(history->msn_psn)),
		      say("%u, with a newer MSN", response->packet->psn));
	else if (aeth_kind(response->packet) == AETH_RNR_NAK)
		take_rnr_nak(response);
	else if (aeth_code(response->packet) == NAK_PSN_SEQUENCE)
		take_sequence_nak(response);
	else if (response->psn >= response->seen->acked_psn)
		history->fatal_psn = response->psn;
}

static void check_read_response(const struct response *response, const struct fetch *fetch)
{
	const struct packet *packet = response->packet;
	uint32_t mtu = response->requests->mtu;
	uint64_t offset = (response->psn - fetch->psn) * mtu;
	uint64_t left = fetch->length - offset;
	bool is_last = mtu ? left <= mtu : true;
	bool may_be_resumed = fetch->was_repeated || response->sequence->has_gaps;

	if (packet_has(packet, IS_LAST) != is_last && !(fetch->was_repeated && !is_last))
		blame(response, RULE_READ_RESPONSE,
		      say("%s, with %" PRIu64 " bytes to go",
			  is_last ? "the last response" : "more responses", left),
		      say("%s", opcode_name(packet->opcode)));
	/* A resumed READ, whose request may be missing, begins with a FIRST or, from rxe, a MIDDLE.
	 */
	else if (!offset && !packet_has(packet, IS_FIRST) && fetch->is_original)
		blame(response, RULE_READ_RESPONSE, say("FIRST or ONLY at byte 0"),
		      say("%s", opcode_name(packet->opcode)));
	else if (is_last && packet->payload_length != left && (mtu || !may_be_resumed))
		blame(response, RULE_READ_RESPONSE, say("%" PRIu64 " bytes", left),
		      say("%u", packet->payload_length));
}

static void check_atomic_result(const struct response *response, struct fetch *fetch)
{
	uint64_t original = response->packet->original;

	if (fetch->address % sizeof(uint64_t))
		blame(response, RULE_ATOMIC_ALIGNMENT,
		      say("a NAK for address 0x%" PRIx64, fetch->address), say("a result"));
	else if (fetch->has_result && fetch->original != original)
		blame(response, RULE_ATOMIC_REPLAY, say("0x%" PRIx64, fetch->original),
		      say("0x%" PRIx64, original));
	fetch->has_result = true;
	fetch->original = original;
}

static void check_data(const struct response *response)
{
	struct fetch *fetch = flow_fetch(response->requests, response->psn);
	const struct sent *sent = sequence_sent(response->sequence, response->psn);
	enum operation asked = sent ? opcode_table[sent->opcode].operation : OPERATION_UNKNOWN;
	bool is_atomic;

	if (fetch && fetch->vague_psns)
		return;
	if (fetch)
		asked = fetch->operation;
	is_atomic = asked == OPERATION_COMPARE_SWAP || asked == OPERATION_FETCH_ADD;
	if (asked && (asked <= OPERATION_WRITE ||
		      is_atomic != (packet_operation(response->packet) == OPERATION_ATOMIC_ACK)))
		blame(response, RULE_RESPONSE_TYPE,
		      say("the response to a %s", operation_name(asked)),
		      say("%s", opcode_name(response->packet->opcode)));
	else if (fetch && is_atomic)
		check_atomic_result(response, fetch);
	else if (fetch)
		check_read_response(response, fetch);
}

/* How many messages can have ended, or begun if READs, in the PSNs from `from` to `end`. */
static uint64_t most_messages(const struct response *response, uint64_t from, uint64_t end)
{
	const struct sent *before = sequence_sent(response->sequence, from - 1);
	const struct sent *last = sequence_sent(response->sequence, end - 1);

	if (before && last && from > response->history->counted_since)
		return last->messages - before->messages;
	return end - from;
}

/* Only SENDs are sure to count: some versions of rxe leave WRITEs out. */
static uint32_t least_messages(const struct response *response, uint64_t from, uint64_t end)
{
	const struct sent *before = sequence_sent(response->sequence, from - 1);
	const struct sent *last = sequence_sent(response->sequence, end - 1);

	return before && last && from > response->history->counted_since
		       ? last->sends - before->sends
		       : 0;
}

static void check_msn(const struct response *response, uint64_t end)
{
	struct history *history = response->history;
	uint32_t msn = response->packet->msn;
	int64_t step = psn_offset(history->msn, msn);
	/* The response to a repeated READ or atomic may carry the MSN of then or of now. */
	bool is_exact = packet_operation(response->packet) == OPERATION_ACK;
	const struct fetch *fetch = flow_fetch(response->requests, response->psn);
	uint64_t from = history->msn_psn;
	uint32_t least, most;

	if (end <= from || (!is_exact && (!fetch || fetch->vague_psns || fetch->was_repeated ||
					  response->sequence->has_gaps)))
		return;
	least = is_exact && !response->is_nak ? least_messages(response, from, end) : 0;
	/* A READ is counted at its first response or at its last, as the device pleases. */
	most = (uint32_t)most_messages(response, from, end) + !history->msn_is_exact;
	history->msn_psn = 0;
	if (from && step < least && history->msn_is_exact) {
		blame(response, RULE_MSN, say("at least %u", psn_add(history->msn, least)),
		      say("%u", msn));
	} else if (from && step > most && is_exact && !response->is_nak) {
		blame(response, RULE_MSN, say("at most %u", psn_add(history->msn, most)),
		      say("%u", msn));
	} else if (response->is_nak) {
		history->msn_psn = from;
	} else {
		history->msn = msn;
		history->msn_psn = end;
		history->msn_is_exact = is_exact;
	}
}

/*
 * The request of a response that comes early may just be missing. But an ACK of a lower PSN with a
 * higher MSN was made later, and the responder cannot have gone backwards.
 */
static void check_early_response(const struct response *response)
{
	struct history *history = response->history;

	if (response->psn >= history->early_psn || response->is_nak ||
	    packet_operation(response->packet) != OPERATION_ACK ||
	    psn_offset(history->early_msn, response->packet->msn) <= 0)
		return;
	pair_violation(response->checker, response->requests, history->early_frame, RULE_ACK_UNSENT,
		       say("a PSN before %u", response->packet->psn),
		       say("%u", wire_psn(history->early_psn)));
	history->early_psn = 0;
}

/* A QP that is connected anew counts from 0, and a long gap in the capture skips messages. */
static bool continues_msn(const struct response *response)
{
	const struct history *history = response->history;
	uint32_t msn = response->packet->msn;

	return history->msn_psn && msn > 1 && psn_distance(history->msn, msn) <= 1;
}

/* Returns false if the response cannot be placed among the requests. */
static bool check_psn(const struct response *response)
{
	struct history *history = response->history;
	const struct packet *packet = response->packet;
	uint64_t reach = sequence_reach(response->sequence);
	bool is_far = response->seen->order == ORDER_FAR;

	check_early_response(response);
	if (response->is_nak || response->seen->order == ORDER_ANSWER)
		return !is_far;
	if (is_far && continues_msn(response)) {
		blame(response, RULE_ACK_UNSENT,
		      say("a PSN from %u to %u", wire_psn(response->sequence->first_psn),
			  wire_psn(reach - 1)),
		      say("%u", packet->psn));
	} else if (!history->early_psn) {
		remark(response->checker, RULE_REORDERED,
		       say("a response to PSN %u, which has not been seen", packet->psn));
		if (response->psn >= reach && packet_operation(packet) == OPERATION_ACK) {
			history->early_psn = response->psn;
			history->early_frame = response->checker->frame->number;
			history->early_msn = packet->msn;
		}
	}
	return false;
}

static void note_progress(const struct response *response, uint64_t end)
{
	struct history *history = response->history;

	if (history->fatal_psn && end > history->fatal_psn && !response->is_nak) {
		blame(response, RULE_ACK_AFTER_ERROR,
		      say("silence after the NAK of PSN %u", wire_psn(history->fatal_psn)),
		      say("%s PSN %u", opcode_name(response->packet->opcode),
			  response->packet->psn));
		history->fatal_psn = 0;
	}
	if (end > history->nak_psn)
		history->nak_psn = 0;
	if (end > history->rnr_psn)
		history->rnr_psn = history->hasty_retries = 0;
}

/* An ACK whose PSN fitted no requests, now that a later one has shown whose it is. */
static void place_stray_ack(const struct response *response)
{
	const struct stray_ack *stray = &response->seen->stray;
	uint64_t psn = extend_psn(response->sequence, stray->psn);
	uint64_t next = response->sequence->next_psn + response->sequence->open_psns;

	if (stray->frame && stray->is_plain && psn >= next && psn < next + RESTART_DISTANCE) {
		response->history->early_psn = psn;
		response->history->early_frame = stray->frame;
		response->history->early_msn = stray->msn;
	}
}

void check_response(struct checker *checker, struct flow *flow)
{
	const struct packet *packet = &checker->frame->packet;
	const struct sighting *seen = &checker->flows.sighting;
	struct response response = { checker,	       packet,
				     seen->requests,   seen,
				     .psn = seen->psn, .is_nak = aeth_kind(packet) != AETH_ACK };
	uint64_t end = response.psn + !response.is_nak;
	bool suits_mtu;

	if (frame_is_vague(checker->frame))
		return;
	suits_mtu = check_mtu(checker, flow);
	if (response.is_nak)
		remark_nak(checker, packet);
	if (!seen->requests)
		return;
	response.sequence = &seen->requests->sequence;
	response.history = history_of(seen->requests);
	place_stray_ack(&response);
	if (!check_psn(&response))
		return;
	if (response.is_nak)
		take_nak(&response);
	else if (packet_operation(packet) != OPERATION_ACK && suits_mtu)
		check_data(&response);
	if (packet_has(packet, HAS_AETH))
		check_msn(&response, end);
	note_progress(&response, end);
}

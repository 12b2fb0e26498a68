/* What responses must be like, given the requests in the other direction. */
#include "pcap/check/state.h"

#include <inttypes.h>

/* A response, with the requests that it concerns. */
struct response {
	struct checker *checker;
	const struct packet *packet;
	struct flow *requests;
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
	history->has_retries |=
		history->rnr_psn == response->psn || !history_sent(history, response->psn);
	history->rnr_psn = response->psn;
	history->rnr_msn = response->packet->msn;
	history->rnr_delay = rnr_delay(aeth_code(response->packet));
}

static void take_sequence_nak(const struct response *response)
{
	struct history *history = response->history;

	history->has_retries = true;
	if (response->psn < history->acked_psn)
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
	    !history_fetch(history, response->psn))
		blame(response, RULE_NAK_PSN, say("PSN %u or later", wire_psn(history->msn_psn)),
		      say("%u, with a newer MSN", response->packet->psn));
	else if (aeth_kind(response->packet) == AETH_RNR_NAK)
		take_rnr_nak(response);
	else if (aeth_code(response->packet) == NAK_PSN_SEQUENCE)
		take_sequence_nak(response);
	else if (response->psn >= history->acked_psn)
		history->fatal_psn = response->psn;
}

static void check_read_response(const struct response *response, const struct fetch *fetch)
{
	const struct packet *packet = response->packet;
	const struct history *history = response->history;
	uint64_t offset = (response->psn - fetch->psn) * history->mtu;
	uint64_t left = fetch->length - offset;
	bool is_last = history->mtu ? left <= history->mtu : true;
	bool may_be_resumed = fetch->was_repeated || history->has_gaps;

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
	else if (is_last && packet->payload_length != left && (history->mtu || !may_be_resumed))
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
	struct fetch *fetch = history_fetch(response->history, response->psn);
	const struct sent *sent = history_sent(response->history, response->psn);
	enum operation asked = sent ? opcode_table[sent->opcode].operation : OPERATION_UNKNOWN;
	bool is_atomic;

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
static uint64_t most_messages(const struct history *history, uint64_t from, uint64_t end)
{
	const struct sent *before = history_sent(history, from - 1);
	const struct sent *last = history_sent(history, end - 1);

	if (before && last && from > history->whole_since)
		return last->messages - before->messages;
	return end - from;
}

/* Only SENDs are sure to count: some versions of rxe leave WRITEs out. */
static uint32_t least_messages(const struct history *history, uint64_t from, uint64_t end)
{
	const struct sent *before = history_sent(history, from - 1);
	const struct sent *last = history_sent(history, end - 1);

	return before && last && from > history->whole_since ? last->sends - before->sends : 0;
}

static void check_msn(const struct response *response, uint64_t end)
{
	struct history *history = response->history;
	uint32_t msn = response->packet->msn;
	int64_t step = psn_offset(history->msn, msn);
	/* The response to a repeated READ or atomic may carry the MSN of then or of now. */
	bool is_exact = packet_operation(response->packet) == OPERATION_ACK;
	const struct fetch *fetch = history_fetch(history, response->psn);
	uint64_t from = history->msn_psn;
	uint32_t least, most;

	if (end <= from || (!is_exact && (!fetch || fetch->was_repeated || history->has_gaps)))
		return;
	least = is_exact && !response->is_nak ? least_messages(history, from, end) : 0;
	/* A READ is counted at its first response or at its last, as the device pleases. */
	most = (uint32_t)most_messages(history, from, end) + !history->msn_is_exact;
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
	uint64_t reach = history->next_psn + history->open_read / SMALLEST_MTU;
	bool is_far = response->psn > reach + RESTART_DISTANCE ||
		      response->psn + RESTART_DISTANCE < history->acked_psn;

	check_early_response(response);
	/* A NAK says what the responder expects, which is anything if the two disagree. */
	if (response->is_nak || (!is_far && response->psn < reach))
		return !is_far;
	if (is_far && continues_msn(response)) {
		blame(response, RULE_ACK_UNSENT,
		      say("a PSN from %u to %u", wire_psn(history->first_psn), wire_psn(reach - 1)),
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
	history->acked_psn = max_u64(history->acked_psn, end);
	if (end > history->nak_psn)
		history->nak_psn = 0;
	if (end > history->rnr_psn)
		history->rnr_psn = history->hasty_retries = 0;
}

/* An ACK whose PSN fits no requests is kept until a later one shows whose it is. */
static void keep_unpaired_ack(const struct checker *checker, struct history *own)
{
	const struct packet *packet = &checker->frame->packet;

	if (packet_operation(packet) != OPERATION_ACK || aeth_kind(packet) != AETH_ACK)
		return;
	own->unpaired_frame = checker->frame->number;
	own->unpaired_psn = packet->psn;
	own->unpaired_msn = packet->msn;
}

static void place_unpaired_ack(struct history *own, struct history *requests)
{
	uint64_t psn = extend_psn(requests, own->unpaired_psn);

	if (own->unpaired_frame && psn >= requests->next_psn &&
	    psn < requests->next_psn + RESTART_DISTANCE) {
		requests->early_psn = psn;
		requests->early_frame = own->unpaired_frame;
		requests->early_msn = own->unpaired_msn;
	}
	own->unpaired_frame = 0;
}

void check_response(struct checker *checker, struct flow *flow)
{
	const struct packet *packet = &checker->frame->packet;
	struct response response = { checker, packet, flow->peer,
				     .is_nak = aeth_kind(packet) != AETH_ACK };
	bool suits_mtu = check_mtu(checker, flow);
	uint64_t end;

	if (response.is_nak)
		remark_nak(checker, packet);
	if (!flow->peer || !history_of(flow->peer)->next_psn) {
		keep_unpaired_ack(checker, history_of(flow));
		return;
	}
	response.history = history_of(flow->peer);
	response.psn = extend_psn(response.history, packet->psn);
	end = response.psn + !response.is_nak;
	if (!response.history->mtu && history_of(flow)->mtu) {
		response.history->mtu = history_of(flow)->mtu;
		response.history->has_peers_mtu = true;
	}
	place_unpaired_ack(history_of(flow), response.history);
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

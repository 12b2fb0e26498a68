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

	if (history->rnr_psn != response->psn) {
		history->rnr_psn = response->psn;
		history->rnr_time = response->checker->frame->time;
		history->rnr_delay = rnr_delay(aeth_code(response->packet));
	}
}

static void take_sequence_nak(const struct response *response)
{
	struct history *history = response->history;

	history->has_retries = true;
	if (response->psn == history->skipped_psn && !history->has_gaps)
		pair_violation(response->checker, response->requests, history->skip_frame,
			       RULE_GO_BACK_N,
			       say("PSN %u to be sent again", wire_psn(response->psn)),
			       say("a jump over it"));
	history->skipped_psn = 0;
	if (response->psn >= history->acked_psn && history->nak_psn != response->psn) {
		history->nak_psn = response->psn;
		history->wrong_retry_frame = 0;
	}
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
	/* A READ that is resumed begins anew, with a FIRST or, from rxe, a MIDDLE. */
	bool may_be_resumed = fetch->was_repeated || history->has_gaps;

	if (packet_has(packet, IS_LAST) != is_last && !(fetch->was_repeated && !is_last))
		blame(response, RULE_READ_RESPONSE,
		      say("%s, with %" PRIu64 " bytes to go",
			  is_last ? "the last response" : "more responses", left),
		      say("%s", opcode_name(packet->opcode)));
	else if (packet_has(packet, IS_FIRST) != !offset && !may_be_resumed)
		blame(response, RULE_READ_RESPONSE,
		      say("%s at byte %" PRIu64, offset ? "MIDDLE or LAST" : "FIRST or ONLY",
			  offset),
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

/* How many messages can have ended, or begun if they are READs, in the PSNs from `from` to `end`.
 */
static uint64_t most_messages(const struct history *history, uint64_t from, uint64_t end)
{
	const struct sent *before = history_sent(history, from - 1);
	const struct sent *last = history_sent(history, end - 1);

	if (before && last && from > history->whole_since)
		return last->messages - before->messages;
	return end - from;
}

/* Counting too few is let pass: some versions of rxe leave WRITEs out. */
static void check_msn(const struct response *response, uint64_t end)
{
	struct history *history = response->history;
	uint32_t msn = response->packet->msn;
	int32_t step = psn_offset(history->msn, msn);
	/* A repeated READ's responses may carry the MSN of then or of now. */
	const struct fetch *fetch = history_fetch(history, response->psn);

	if (end <= history->msn_psn || (fetch && (fetch->was_repeated || history->has_gaps)))
		return;
	if (history->msn_psn && step < 0) {
		blame(response, RULE_MSN, say("at least %u", history->msn), say("%u", msn));
		history->msn_psn = 0;
		return;
	}
	/* A READ is counted at its first response or at its last, as the device pleases. */
	if (history->msn_psn && !response->is_nak &&
	    (uint64_t)step > most_messages(history, history->msn_psn, end) +
				     (history_fetch(history, history->msn_psn - 1) != NULL)) {
		blame(response, RULE_MSN,
		      say("at most %u",
			  psn_add(history->msn,
				  (uint32_t)most_messages(history, history->msn_psn, end))),
		      say("%u", msn));
		history->msn_psn = 0;
		return;
	}
	if (response->is_nak)
		return;
	history->msn = msn;
	history->msn_psn = end;
}

/* Returns false if the response has nothing to do with the requests. */
static bool check_psn(const struct response *response)
{
	struct history *history = response->history;
	const struct rdma_frame *frame = response->checker->frame;
	uint64_t reach = history->next_psn + history->open_read / 256;

	if (response->psn > reach + RESTART_DISTANCE ||
	    response->psn + RESTART_DISTANCE < history->acked_psn) {
		/* A NAK says what the responder expects, which is anything if the two disagree. */
		if (!response->is_nak)
			blame(response, RULE_ACK_UNSENT,
			      say("a PSN from %u to %u", wire_psn(history->first_psn),
				  wire_psn(reach - 1)),
			      say("%u", response->packet->psn));
		return false;
	}
	if (response->psn >= reach && !history->early_psn && !response->is_nak) {
		remark(response->checker, RULE_REORDERED,
		       say("a response to PSN %u, which has not been seen", response->packet->psn));
		history->early_psn = response->psn;
		history->early_frame = frame->number;
		history->early_time = frame->time;
	}
	return true;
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
		history->nak_psn = history->wrong_retry_frame = 0;
	if (end > history->skipped_psn)
		history->skipped_psn = 0;
	if (end > history->rnr_psn)
		history->rnr_psn = 0;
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
	if (!flow->peer || !history_of(flow->peer)->next_psn)
		return;
	response.history = history_of(flow->peer);
	response.psn = extend_psn(response.history, packet->psn);
	end = response.psn + !response.is_nak;
	if (!response.history->mtu)
		response.history->mtu = history_of(flow)->mtu;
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

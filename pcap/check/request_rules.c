/* What a flow's requests must be like, one after another. */
#include "pcap/check/state.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIRST_EXTENDED_PSN (UINT64_C(1) << 32)

enum {
	FIRST_SENT_SIZE = 16,
	MAX_SENT_SIZE = 4096,
};

struct sent *history_sent(const struct history *history, uint64_t psn)
{
	struct sent *sent = history->sent_size ? &history->sent[psn % history->sent_size] : NULL;

	return sent && sent->psn == psn ? sent : NULL;
}

/* Without the MTU, only a READ's first PSN is known to be its own. */
struct fetch *history_fetch(const struct history *history, uint64_t psn)
{
	for (uint32_t age = 1; age <= min_u64(history->fetch_count, REMEMBERED_FETCHES); age++) {
		struct fetch *fetch =
			&history->fetches[(history->fetch_count - age) % REMEMBERED_FETCHES];

		if (psn - fetch->psn <
		    (history->mtu ? message_packets(fetch->length, history->mtu) : 1))
			return fetch;
	}
	return NULL;
}

void history_forget(struct history *history)
{
	free(history->sent);
	free(history->fetches);
	*history = (struct history){ 0 };
}

static void grow_sent(struct history *history)
{
	uint32_t size = history->sent_size ? 2 * history->sent_size : FIRST_SENT_SIZE;
	struct sent *sent = calloc(size, sizeof(*sent));

	if (!sent)
		return;
	for (uint32_t i = 0; i < history->sent_size; i++)
		if (history->sent[i].psn)
			sent[history->sent[i].psn % size] = history->sent[i];
	free(history->sent);
	history->sent = sent;
	history->sent_size = size;
}

/* The payload is left out: a program may lawfully, if unwisely, change its buffer. */
static uint32_t digest_of(const struct packet *packet)
{
	uint64_t sum = packet->address ^ (uint64_t)packet->rkey << 32 ^
		       packet->dma_length * 0x9e3779b97f4a7c15 ^ packet->swap_add * 31 ^
		       packet->compare * 127 ^ (uint64_t)packet->immediate << 16;

	return (uint32_t)(sum ^ sum >> 32);
}

static bool is_fetch(const struct packet *packet)
{
	return packet_operation(packet) > OPERATION_WRITE;
}

static void remember(struct history *history, const struct rdma_frame *frame, uint64_t psn,
		     bool follows)
{
	const struct packet *packet = &frame->packet;
	uint16_t ip_id = frame->envelope.ip_id;
	const struct sent *displaced =
		history->sent_size ? &history->sent[psn % history->sent_size] : NULL;

	if (!history->sent_size ||
	    (displaced->psn >= history->acked_psn && history->sent_size < MAX_SENT_SIZE))
		grow_sent(history);
	if (history->sent_size && history->sent[psn % history->sent_size].psn < psn)
		history->sent[psn % history->sent_size] =
			(struct sent){ psn,
				       frame->time,
				       digest_of(packet),
				       history->messages,
				       history->sends,
				       ip_id,
				       (uint16_t)packet->payload_length,
				       packet->opcode };
	if (is_fetch(packet) && !history->fetches)
		history->fetches = calloc(REMEMBERED_FETCHES, sizeof(struct fetch));
	if (is_fetch(packet) && history->fetches)
		history->fetches[history->fetch_count++ % REMEMBERED_FETCHES] =
			(struct fetch){ .psn = psn,
					.address = packet->address,
					.length = packet_operation(packet) == OPERATION_READ
							  ? packet->dma_length
							  : 0,
					.operation = packet_operation(packet),
					.is_original = follows };
}

static void check_write_length(struct checker *checker, struct history *history)
{
	const struct packet *packet = &checker->frame->packet;
	uint32_t length = packet->payload_length;

	if (packet_has(packet, IS_FIRST)) {
		history->knows_length = true;
		history->length_left = packet->dma_length;
	}
	if (!history->knows_length)
		return;
	if (packet_has(packet, IS_LAST) ? length != history->length_left
					: length >= history->length_left) {
		violation(checker, RULE_WRITE_LENGTH,
			  say("%" PRIu64 " bytes to the end", history->length_left),
			  say("%u in %s", length, opcode_name(packet->opcode)));
		history->knows_length = false;
	}
	history->length_left -= length;
}

/* `follows` is false after a gap, where nothing is known of the packet before. */
static void check_message(struct checker *checker, struct flow *flow, bool follows)
{
	const struct packet *packet = &checker->frame->packet;
	struct history *history = history_of(flow);
	enum operation operation = packet_operation(packet);
	bool in_sequence = history->operation ==
			   (packet_has(packet, IS_FIRST) ? OPERATION_UNKNOWN : operation);

	if (follows && !in_sequence)
		violation(checker, RULE_OPCODE_SEQUENCE,
			  history->operation
				  ? say("the rest of a %s", operation_name(history->operation))
				  : say("a FIRST or ONLY packet"),
			  say("%s", opcode_name(packet->opcode)));
	history->knows_length &= follows && in_sequence;
	if (!check_mtu(checker, flow))
		history->knows_length = false;
	else if (operation == OPERATION_WRITE)
		check_write_length(checker, history);
	history->operation = packet_has(packet, IS_LAST) ? OPERATION_UNKNOWN : operation;
	history->messages += packet_has(packet, IS_LAST);
	history->sends += packet_has(packet, IS_LAST) && operation == OPERATION_SEND;
	/* The count of messages is now in doubt. */
	if (!in_sequence)
		history->whole_since = history->next_psn + 1;
}

/* A READ's PSNs depend on the MTU, which may come to light only afterwards. */
static void close_read(struct history *history, uint64_t psn)
{
	uint32_t length = history->open_read;
	uint64_t start = history->next_psn - message_packets(length, MAX_PAYLOAD_LENGTH);

	history->open_read = 0;
	for (uint32_t mtu = SMALLEST_MTU; mtu <= MAX_PAYLOAD_LENGTH; mtu *= 2)
		if (history->mtu ? mtu == history->mtu
				 : start + message_packets(length, mtu) == psn)
			history->next_psn = start + message_packets(length, mtu);
}

static void take_new(struct checker *checker, struct flow *flow, uint64_t psn, bool knows_last)
{
	const struct packet *packet = &checker->frame->packet;
	struct history *history = history_of(flow);
	bool follows = psn == history->next_psn;

	if (!follows) {
		remark(checker, RULE_MISSING_FRAMES,
		       say("PSN %u after %u", packet->psn, wire_psn(history->next_psn - 1)));
		history->has_gaps = true;
		history->whole_since = psn;
	}
	if (psn >= history->early_psn)
		history->early_psn = 0;
	if (!knows_last)
		history->whole_since = psn;
	history->next_psn = psn;
	check_message(checker, flow, follows && knows_last);
	remember(history, checker->frame, psn, follows && knows_last);
	history->next_psn = psn + 1;
	if (packet_operation(packet) == OPERATION_READ) {
		history->next_psn =
			psn + message_packets(packet->dma_length,
					      history->mtu ? history->mtu : MAX_PAYLOAD_LENGTH);
		history->open_read = history->mtu ? 0 : packet->dma_length;
	}
}

static bool may_follow(uint8_t earlier, uint8_t later)
{
	const struct opcode_info *one = &opcode_table[earlier], *other = &opcode_table[later];

	if (one->flags & IS_LAST)
		return other->flags & IS_FIRST;
	return !(other->flags & IS_FIRST) && one->operation == other->operation;
}

/* A packet that comes late must still fit between those on either side. */
static void check_neighbours(struct checker *checker, const struct history *history, uint64_t psn)
{
	const struct sent *before = history_sent(history, psn - 1);
	const struct sent *after = history_sent(history, psn + 1);
	uint8_t opcode = checker->frame->packet.opcode;

	if (before && !may_follow(before->opcode, opcode))
		violation(checker, RULE_OPCODE_SEQUENCE,
			  say("what may follow %s", opcode_name(before->opcode)),
			  say("%s", opcode_name(opcode)));
	else if (after && !may_follow(opcode, after->opcode))
		violation(checker, RULE_OPCODE_SEQUENCE,
			  say("what may precede %s", opcode_name(after->opcode)),
			  say("%s", opcode_name(opcode)));
}

static bool is_same(const struct sent *sent, const struct packet *packet)
{
	/* A READ may be asked for again in other pieces. */
	return sent->opcode == packet->opcode && sent->length == packet->payload_length &&
	       (sent->digest == digest_of(packet) || packet_operation(packet) == OPERATION_READ);
}

static void take_old(struct checker *checker, struct flow *flow, uint64_t psn, bool was_asked_for)
{
	const struct packet *packet = &checker->frame->packet;
	struct history *history = history_of(flow);
	const struct sent *sent = history_sent(history, psn);
	struct fetch *fetch = history_fetch(history, psn);

	if (sent && !is_same(sent, packet)) {
		violation(
			checker, RULE_RETRY_DIFFERS,
			say("%s of %u bytes with the same headers", opcode_name(sent->opcode),
			    sent->length),
			say("%s of %u bytes", opcode_name(packet->opcode), packet->payload_length));
	} else if (fetch && fetch->operation != packet_operation(packet)) {
		violation(checker, RULE_PSN_ORDER,
			  say("PSN %u, after the READ", wire_psn(history->next_psn)),
			  say("%u", packet->psn));
	} else if (sent || fetch || psn >= history->whole_since) {
		if (fetch)
			fetch->was_repeated = true;
		remark(checker, RULE_RETRANSMISSION,
		       say("%s PSN %u", opcode_name(packet->opcode), packet->psn));
		check_retry(checker, flow, psn);
	} else {
		/* At the responder, the first copy of what a NAK asks for was never seen. */
		remark(checker, was_asked_for ? RULE_RETRANSMISSION : RULE_REORDERED,
		       say("PSN %u after %u", packet->psn, wire_psn(history->next_psn - 1)));
		history->has_gaps = true;
		check_mtu(checker, flow);
		check_neighbours(checker, history, psn);
		remember(history, checker->frame, psn, false);
	}
}

/* Without the CM, a QP that is reset and used again shows only by this. */
static bool has_restarted(const struct flow *flow, const struct packet *packet, uint64_t psn)
{
	const struct history *history = history_of(flow);
	const struct sent *sent = history_sent(history, psn);
	bool has_ended = history->acked_psn >= history->next_psn || history->fatal_psn ||
			 flow->service == SERVICE_UC;

	if (psn + RESTART_DISTANCE < history->acked_psn ||
	    psn > history->next_psn + RESTART_DISTANCE)
		return !history->open_read;
	return psn == history->first_psn && packet_has(packet, IS_FIRST) && has_ended &&
	       !flow->is_announced && (!sent || !is_same(sent, packet) || history->fatal_psn);
}

static void begin(struct checker *checker, struct flow *flow, bool is_first_use)
{
	const struct packet *packet = &checker->frame->packet;
	struct history *history = history_of(flow);
	uint32_t mtu = is_first_use ? history->mtu : 0;
	uint32_t first = packet->psn;

	if (is_first_use && flow->is_announced && psn_offset(flow->starting_psn, first) >= 0 &&
	    psn_offset(flow->starting_psn, first) < RESTART_DISTANCE)
		first = flow->starting_psn;
	else if (is_first_use && flow->is_announced &&
		 psn_offset(flow->starting_psn, first) > -RESTART_DISTANCE &&
		 psn_offset(flow->starting_psn, first) < 0)
		violation(checker, RULE_PSN_ORDER,
			  say("the CM's starting PSN, %u", flow->starting_psn), say("%u", first));
	else if (!packet_has(packet, IS_FIRST))
		remark(checker, RULE_BEGINS_MIDWAY, say("with %s", opcode_name(packet->opcode)));
	history_forget(history);
	history->mtu = flow->mtu ? flow->mtu : mtu;
	history->first_psn = history->next_psn = history->whole_since = history->acked_psn =
		FIRST_EXTENDED_PSN + first;
}

void check_request(struct checker *checker, struct flow *flow)
{
	const struct packet *packet = &checker->frame->packet;
	struct history *history = history_of(flow);
	bool is_opening =
		!history->next_psn || has_restarted(flow, packet, extend_psn(history, packet->psn));
	bool knows_last = !is_opening || (flow->is_announced && packet->psn == flow->starting_psn);
	bool was_asked_for;
	uint64_t psn;

	if (is_opening)
		begin(checker, flow, !history->next_psn);
	psn = extend_psn(history, packet->psn);
	if (history->open_read && (history->mtu || psn >= history->next_psn)) {
		/* A PSN that fits some MTU may as well be one after a loss. */
		knows_last = history->mtu || history->open_read <= SMALLEST_MTU;
		close_read(history, psn);
	}
	was_asked_for = psn == history->nak_psn;
	if (psn <= history->nak_psn)
		history->nak_psn = 0;
	if (psn >= history->next_psn)
		take_new(checker, flow, psn, knows_last);
	else
		take_old(checker, flow, psn, was_asked_for);
}

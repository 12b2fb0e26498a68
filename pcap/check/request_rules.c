/* What a flow's requests must be like, one after another. */
#include "pcap/check/state.h"

#include <inttypes.h>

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
	/* The count of messages is now in doubt. */
	if (!in_sequence)
		history->counted_since = checker->flows.sighting.psn + 1;
}

static void check_new(struct checker *checker, struct flow *flow)
{
	const struct sighting *seen = &checker->flows.sighting;
	struct history *history = history_of(flow);
	bool follows = seen->order == ORDER_NEXT && seen->knows_last;

	if (seen->order == ORDER_AFTER_GAP)
		remark(checker, RULE_MISSING_FRAMES,
		       say("PSN %u after %u", wire_psn(seen->psn),
			   wire_psn(seen->expected_psn - 1)));
	if (seen->psn >= history->early_psn)
		history->early_psn = 0;
	if (!follows)
		history->counted_since = seen->psn;
	if (!frame_is_vague(checker->frame)) {
		check_message(checker, flow, follows && !history->follows_vague);
		history->follows_vague = false;
		return;
	}
	history->follows_vague = true;
	history->counted_since = seen->psn + 1;
}

static bool may_follow(uint8_t earlier, uint8_t later)
{
	const struct opcode_info *one = &opcode_table[earlier], *other = &opcode_table[later];

	if (one->flags & IS_LAST)
		return other->flags & IS_FIRST;
	return !(other->flags & IS_FIRST) && one->operation == other->operation;
}

/* A packet that comes late must still fit between those on either side. */
static void check_neighbours(struct checker *checker, const struct sequence *sequence, uint64_t psn)
{
	const struct sent *before = sequence_sent(sequence, psn - 1);
	const struct sent *after = sequence_sent(sequence, psn + 1);
	uint8_t opcode = checker->frame->packet.opcode;

	if (before && !before->is_vague && !may_follow(before->opcode, opcode))
		violation(checker, RULE_OPCODE_SEQUENCE,
			  say("what may follow %s", opcode_name(before->opcode)),
			  say("%s", opcode_name(opcode)));
	else if (after && !may_follow(opcode, after->opcode))
		violation(checker, RULE_OPCODE_SEQUENCE,
			  say("what may precede %s", opcode_name(after->opcode)),
			  say("%s", opcode_name(opcode)));
}

static void check_repeat(struct checker *checker, struct flow *flow)
{
	const struct packet *packet = &checker->frame->packet;
	const struct sighting *seen = &checker->flows.sighting;
	const struct fetch *fetch = flow_fetch(flow, seen->psn);

	if (seen->differs) {
		violation(
			checker, RULE_RETRY_DIFFERS,
			say("%s of %u bytes with the same headers",
			    opcode_name(seen->earlier.opcode), seen->earlier.length),
			say("%s of %u bytes", opcode_name(packet->opcode), packet->payload_length));
	} else if (fetch && !fetch->vague_psns && fetch->operation != packet_operation(packet)) {
		violation(checker, RULE_PSN_ORDER,
			  say("PSN %u, after the READ", wire_psn(seen->expected_psn)),
			  say("%u", packet->psn));
	} else {
		remark(checker, RULE_RETRANSMISSION,
		       say("%s PSN %u", opcode_name(packet->opcode), packet->psn));
		check_retry(checker, flow, seen->psn);
	}
}

static void check_late(struct checker *checker, struct flow *flow)
{
	const struct sighting *seen = &checker->flows.sighting;

	remark(checker, seen->is_retransmission ? RULE_RETRANSMISSION : RULE_REORDERED,
	       say("PSN %u after %u", wire_psn(seen->psn), wire_psn(seen->expected_psn - 1)));
	if (frame_is_vague(checker->frame))
		return;
	check_mtu(checker, flow);
	check_neighbours(checker, &flow->sequence, seen->psn);
}

static void check_opening(struct checker *checker, struct flow *flow)
{
	const struct packet *packet = &checker->frame->packet;
	int32_t lead = psn_offset(flow->starting_psn, packet->psn);
	bool is_near_start = !checker->flows.sighting.is_restart && flow->is_announced &&
			     lead > -RESTART_DISTANCE && lead < RESTART_DISTANCE;

	if (is_near_start && lead < 0)
		violation(checker, RULE_PSN_ORDER,
			  say("the CM's starting PSN, %u", flow->starting_psn),
			  say("%u", packet->psn));
	else if (!is_near_start && !packet_has(packet, IS_FIRST))
		remark(checker, RULE_BEGINS_MIDWAY, say("with %s", opcode_name(packet->opcode)));
	*history_of(flow) = (struct history){ .counted_since = flow->sequence.first_psn };
}

void check_request(struct checker *checker, struct flow *flow)
{
	const struct sighting *seen = &checker->flows.sighting;
	struct history *history = history_of(flow);

	if (seen->is_opening)
		check_opening(checker, flow);
	if (seen->psn <= history->nak_psn)
		history->nak_psn = 0;
	if (seen->order == ORDER_REPEAT)
		check_repeat(checker, flow);
	else if (seen->order == ORDER_LATE)
		check_late(checker, flow);
	else
		check_new(checker, flow);
}

/*
 * Decides which packets were lost. A gap in a reliable flow may be the sniffer's, so a loss takes a
 * witness: a NAK, a requester that goes back, or an answer that never comes.
 */
#include "pcap/flow/internal.h"

/* A copy that follows its original so closely was made by the network, not by a timer. */
#define LONGEST_ECHO (50 * MICROSECOND)
#define LONGEST_GAP 256 /* that is searched for the packet after it */

#define LOSS_TERM(enumerator, name, text) { name, text },
const struct loss_term loss_terms[LOSS_KIND_COUNT] = { LOSSES(LOSS_TERM) };

/* `witness` is NULL at the end of the capture. */
static void report(struct flows *flows, const struct flow *requests,
		   const struct rdma_frame *witness, struct loss loss)
{
	loss.requests = requests;
	loss.flow = loss.kind == LOSS_RESPONSE ? requests->peer : requests;
	loss.shown_by = witness ? witness->number : 0;
	loss.time = witness ? witness->time : requests->last_request_at;
	flows->losses++;
	if (flows->report_loss)
		flows->report_loss(flows, &loss);
}

static void lose_request(struct flows *flows, const struct flow *flow,
			 const struct rdma_frame *witness, enum loss_kind kind, struct sent *sent)
{
	if (sent->is_lost)
		return;
	sent->is_lost = true;
	report(flows, flow, witness,
	       (struct loss){ kind, .psn = wire_psn(sent->psn), .frame = sent->frame,
			      .segment = sent->segment });
}

/* For a packet that the capture lacks. Its place is before the next one in its direction. */
static void lose_unseen(struct flows *flows, const struct flow *flow,
			const struct rdma_frame *witness, enum loss_kind kind, uint64_t psn)
{
	uint64_t place = witness->number;

	for (uint64_t next = psn + 1; next < min_u64(psn + LONGEST_GAP, flow->sequence.next_psn);
	     next++) {
		const struct sent *sent = sequence_slot(&flow->sequence, next);

		if (sent && (kind == LOSS_RESPONSE ? sent->answer_frame : sent->first_frame))
			place = min_u64(place, kind == LOSS_RESPONSE ? sent->answer_frame
								     : sent->first_frame);
	}
	report(flows, flow, witness,
	       (struct loss){ kind, .psn = wire_psn(psn), .frame = place, .is_missing = true });
}

/* The capture has an answer since the frame `asked`, but the requester acts as if it had none. */
static bool lose_seen_answer(struct flows *flows, const struct rdma_frame *frame, uint64_t asked)
{
	const struct sighting *seen = &flows->sighting;
	struct recovery *recovery = &seen->flow->sequence.recovery;
	const struct sent *slot = sequence_slot(&seen->flow->sequence, seen->psn);
	struct loss loss = { LOSS_RESPONSE, .psn = frame->packet.psn };

	if (slot && slot->answer_frame > asked) {
		loss.frame = slot->answer_frame;
		loss.segment = slot->answer_segment;
	} else if (!operation_is_fetch(packet_operation(&frame->packet)) &&
		   recovery->response_frame > asked && recovery->response_psn >= seen->psn) {
		loss.psn = wire_psn(recovery->response_psn);
		loss.frame = recovery->response_frame;
		loss.segment = recovery->response_segment;
	} else {
		return false;
	}
	recovery->response_frame = 0;
	report(flows, seen->flow, frame, loss);
	return true;
}

/* The requester goes back to a packet that it has sent, and no NAK has asked it to. */
static void explain_retry(struct flows *flows, const struct rdma_frame *frame)
{
	const struct sighting *seen = &flows->sighting;
	const struct flow *flow = seen->flow;
	const struct recovery *recovery = &flow->sequence.recovery;
	const struct fetch *fetch = flow_fetch(flow, seen->psn);
	struct sent *sent = sequence_sent(&flow->sequence, seen->psn);
	uint64_t asked = fetch ? fetch->frame : seen->repeats_frame;
	bool was_taken = recovery->response_frame > asked && recovery->response_psn > seen->psn;

	if (!asked || (seen->psn == flow->sequence.previous_psn &&
		       seen->repeats_after < LONGEST_ECHO && !was_taken))
		return;
	if (lose_seen_answer(flows, frame, asked))
		return;
	if (fetch && flow->peer && (was_taken || (!sent && seen->psn != recovery->retry_psn)))
		lose_unseen(flows, flow, frame, LOSS_RESPONSE, seen->psn);
	else if (sent)
		lose_request(flows, flow, frame, LOSS_TIMEOUT, sent);
	else
		report(flows, flow, frame,
		       (struct loss){ LOSS_TIMEOUT, .psn = frame->packet.psn, .frame = asked });
}

/* Late requests were only overtaken, unless they are part of a retry. */
static void add_late(struct flows *flows, const struct rdma_frame *frame)
{
	const struct sighting *seen = &flows->sighting;
	struct recovery *recovery = &seen->flow->sequence.recovery;

	if (seen->psn < seen->flow->sequence.first_psn || seen->is_acked)
		return;
	if (recovery->is_retrying) {
		if (seen->psn != recovery->missing_psn)
			lose_unseen(flows, seen->flow, frame, LOSS_GAP, seen->psn);
		return;
	}
	if (seen->psn != recovery->late_psn + recovery->late_count) {
		recovery->late_psn = seen->psn;
		recovery->late_count = 0;
	}
	recovery->late_count++;
}

static void add_repeat(struct flows *flows, const struct rdma_frame *frame)
{
	const struct sighting *seen = &flows->sighting;
	struct recovery *recovery = &seen->flow->sequence.recovery;

	for (uint64_t i = 0; i < recovery->late_count; i++)
		if (recovery->late_psn + i != recovery->missing_psn)
			lose_unseen(flows, seen->flow, frame, LOSS_GAP, recovery->late_psn + i);
	recovery->late_count = 0;
	recovery->is_retrying = true;
}

static void go_back(struct flows *flows, const struct rdma_frame *frame)
{
	const struct sighting *seen = &flows->sighting;
	struct recovery *recovery = &seen->flow->sequence.recovery;

	recovery->is_retrying = recovery->nak_psn;
	recovery->late_count = 0;
	if (!recovery->nak_psn && seen->order == ORDER_REPEAT && !seen->differs)
		explain_retry(flows, frame);
	recovery->nak_psn = 0;
	recovery->retry_psn = seen->psn;
}

void losses_add_request(struct flows *flows, const struct rdma_frame *frame)
{
	const struct sighting *seen = &flows->sighting;
	struct sequence *sequence = &seen->flow->sequence;
	struct recovery *recovery = &sequence->recovery;
	const struct packet *packet = &frame->packet;
	bool is_new = seen->psn >= seen->expected_psn;

	if (seen->flow->service == SERVICE_UC) {
		if (seen->order == ORDER_AFTER_GAP)
			lose_unseen(flows, seen->flow, frame, LOSS_GAP, seen->expected_psn);
		return;
	}
	if (recovery->is_blind)
		return;
	if (packet->ack_request || operation_is_fetch(packet_operation(packet)))
		recovery->due_psn = max_u64(recovery->due_psn, seen->psn + 1);
	/* The rest of a READ is asked for at a higher PSN than the request before. */
	if (!is_new &&
	    (seen->psn <= sequence->previous_psn ||
	     (!seen->earlier.frame && seen->order == ORDER_REPEAT &&
	      flow_fetch(seen->flow, seen->psn) &&
	      flow_fetch(seen->flow, seen->psn) == flow_fetch(seen->flow, sequence->previous_psn))))
		go_back(flows, frame);
	if (seen->psn == recovery->nak_psn)
		recovery->nak_psn = 0;
	if (seen->order == ORDER_LATE) {
		add_late(flows, frame);
	} else if (seen->order == ORDER_REPEAT) {
		add_repeat(flows, frame);
	} else {
		recovery->is_retrying = false;
		recovery->late_count = 0;
	}
}

static void add_sequence_nak(struct flows *flows, const struct rdma_frame *frame)
{
	const struct sighting *seen = &flows->sighting;
	struct sequence *sequence = &seen->requests->sequence;
	struct sent *sent = sequence_sent(sequence, seen->psn);

	if (sent) {
		lose_request(flows, seen->requests, frame, LOSS_NAKED, sent);
	} else if (seen->psn != sequence->recovery.missing_psn) {
		sequence->recovery.missing_psn = seen->psn;
		lose_unseen(flows, seen->requests, frame, LOSS_NAKED, seen->psn);
	}
}

static bool acknowledges_gap(const struct sighting *seen)
{
	const struct sequence *sequence = &seen->requests->sequence;
	uint64_t skipped = sequence->whole_since - 1;

	return skipped >= seen->acked_psn && skipped <= seen->psn &&
	       sequence->next_psn - skipped <= sequence->sent_size &&
	       !sequence_sent(sequence, skipped) && !flow_fetch(seen->requests, skipped);
}

void losses_add_response(struct flows *flows, const struct rdma_frame *frame)
{
	const struct sighting *seen = &flows->sighting;
	struct recovery *recovery = &seen->requests->sequence.recovery;
	const struct packet *packet = &frame->packet;

	recovery->is_blind |= packet_has(packet, HAS_AETH) && frame->captured <= BTH_LENGTH;
	recovery->may_hide_answers = frame_may_be_cut_run(frame);
	recovery->response_frame = frame->number;
	recovery->response_segment = (uint16_t)frame->segment;
	recovery->response_psn = seen->psn;
	if (aeth_kind(packet) == AETH_ACK) {
		flows->misses_frames |= acknowledges_gap(seen);
		if (seen->psn >= recovery->nak_psn)
			recovery->nak_psn = 0;
		return;
	}
	if (seen->psn < seen->acked_psn)
		return;
	recovery->nak_psn = seen->psn;
	if (aeth_kind(packet) == AETH_NAK && aeth_code(packet) == NAK_PSN_SEQUENCE)
		add_sequence_nak(flows, frame);
}

/* No answer is no loss if the capture has one direction only, or the sniffer drops frames. */
static bool would_show_answer(const struct flows *flows, const struct flow *flow)
{
	if (flows->misses_frames)
		return false;
	if (flow->peer)
		return true;
	return !flows->has_stray_responses &&
	       (flow->sequence.messages <= 1 || flow->sequence.recovery.is_retrying);
}

void losses_finish(struct flows *flows, const struct flow *flow)
{
	const struct sequence *sequence = &flow->sequence;
	const struct recovery *recovery = &sequence->recovery;
	uint64_t psn = max_u64(sequence->acked_psn, sequence->early_psn);
	const struct fetch *fetch;
	struct sent *sent;

	if (psn >= sequence->next_psn || recovery->is_blind || recovery->may_hide_answers ||
	    recovery->nak_psn || sequence->fatal_psn || !would_show_answer(flows, flow))
		return;
	if (!flow->peer)
		psn = max_u64(psn, recovery->retry_psn);
	sent = sequence_sent(sequence, psn);
	fetch = flow_fetch(flow, psn);
	if (!sent && !fetch)
		sent = sequence_sent(sequence, recovery->due_psn - 1);
	if (sent && psn < recovery->due_psn)
		lose_request(flows, flow, NULL, LOSS_UNANSWERED, sent);
	else if (fetch)
		report(flows, flow, NULL,
		       (struct loss){ LOSS_UNANSWERED, .psn = wire_psn(psn),
				      .frame = fetch->frame });
}

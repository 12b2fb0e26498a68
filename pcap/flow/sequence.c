/* Places each packet among its flow's requests, learns the MTU, and notes what is acknowledged. */
#include <stdlib.h>

#include "pcap/flow/internal.h"

#define FIRST_EXTENDED_PSN (UINT64_C(1) << 32)

enum {
	FIRST_SENT_SIZE = 16,
	MAX_SENT_SIZE = 4096,
	/* Until all flows together remember so many packets, they keep acknowledged ones too. */
	SPARE_SENT = 1 << 18,
	LONGEST_RUN = 128, /* packets in a GSO run */
};

static uint32_t psns_of(const struct flow *flow, const struct fetch *fetch)
{
	if (fetch->vague_psns)
		return fetch->vague_psns;
	/* Without the MTU, only a READ's first PSN is known to be its own. */
	return flow->mtu ? message_packets(fetch->length, flow->mtu) : 1;
}

static struct fetch *fetch_of_age(const struct sequence *sequence, uint32_t age)
{
	return &sequence->fetches[(sequence->fetch_count - age) % REMEMBERED_FETCHES];
}

struct fetch *flow_fetch(const struct flow *flow, uint64_t psn)
{
	const struct sequence *sequence = &flow->sequence;

	for (uint32_t age = 1; age <= min_u64(sequence->fetch_count, REMEMBERED_FETCHES); age++) {
		struct fetch *fetch = fetch_of_age(sequence, age);

		if (psn - fetch->psn < psns_of(flow, fetch))
			return fetch;
	}
	return NULL;
}

void sequence_forget(struct flows *flows, struct sequence *sequence)
{
	flows->remembered -= sequence->sent_size;
	free(sequence->sent);
	free(sequence->fetches);
	*sequence = (struct sequence){ 0 };
}

static void grow_sent(struct flows *flows, struct sequence *sequence)
{
	uint32_t size = sequence->sent_size ? 2 * sequence->sent_size : FIRST_SENT_SIZE;
	struct sent *sent = calloc(size, sizeof(*sent));

	if (!sent)
		return;
	for (uint32_t i = 0; i < sequence->sent_size; i++)
		if (sequence->sent[i].psn)
			sent[sequence->sent[i].psn % size] = sequence->sent[i];
	free(sequence->sent);
	flows->remembered += size - sequence->sent_size;
	sequence->sent = sent;
	sequence->sent_size = size;
}

static bool needs_room(const struct flows *flows, const struct sequence *sequence, uint64_t psn)
{
	uint64_t displaced;

	if (!sequence->sent_size)
		return true;
	displaced = sequence->sent[psn & (sequence->sent_size - 1)].psn;
	return displaced && displaced != psn && sequence->sent_size < MAX_SENT_SIZE &&
	       (displaced >= sequence->acked_psn || flows->remembered < SPARE_SENT);
}

/* Returns NULL if the PSN is too old to be remembered, or without memory. */
static struct sent *claim_slot(struct flows *flows, struct sequence *sequence, uint64_t psn)
{
	struct sent *sent;

	if (needs_room(flows, sequence, psn))
		grow_sent(flows, sequence);
	if (!sequence->sent_size)
		return NULL;
	sent = &sequence->sent[psn & (sequence->sent_size - 1)];
	if (sent->psn < psn)
		*sent = (struct sent){ psn };
	return sent->psn == psn ? sent : NULL;
}

/* The payload is left out: a program may lawfully, if unwisely, change its buffer. */
static uint32_t digest_of(const struct packet *packet)
{
	uint64_t sum = packet->address ^ (uint64_t)packet->rkey << 32 ^
		       packet->dma_length * 0x9e3779b97f4a7c15 ^ packet->swap_add * 31 ^
		       packet->compare * 127 ^ (uint64_t)packet->immediate << 16;

	return (uint32_t)(sum ^ sum >> 32);
}

static bool is_same(const struct sent *sent, const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;

	if (sent->is_vague || frame_is_vague(frame))
		return sent->opcode == packet->opcode;
	/* A READ may be asked for again in other pieces. */
	return sent->opcode == packet->opcode && sent->length == packet->payload_length &&
	       (sent->digest == digest_of(packet) || packet_operation(packet) == OPERATION_READ);
}

static void note_copy(struct sent *sent, const struct rdma_frame *frame)
{
	sent->frame = frame->number;
	sent->segment = (uint16_t)frame->segment;
	sent->time = frame->time;
	sent->ip_id = frame->envelope.ip_id;
	sent->is_lost = false;
}

static void remember_fetch(struct sequence *sequence, const struct rdma_frame *frame,
			   const struct sighting *seen)
{
	const struct packet *packet = &frame->packet;
	bool is_read = packet_operation(packet) == OPERATION_READ;

	if (!sequence->fetches)
		sequence->fetches = calloc(REMEMBERED_FETCHES, sizeof(struct fetch));
	if (sequence->fetches)
		sequence->fetches[sequence->fetch_count++ % REMEMBERED_FETCHES] =
			(struct fetch){ .psn = seen->psn,
					.address = packet->address,
					.frame = frame->number,
					.time = frame->time,
					.length = is_read ? packet->dma_length : 0,
					.vague_psns = frame->form == FORM_HEADERS_CUT,
					.operation = packet_operation(packet),
					.is_original =
						seen->order == ORDER_NEXT && seen->knows_last };
}

static void remember(struct flows *flows, const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;
	struct sequence *sequence = &flows->sighting.flow->sequence;
	struct sent *sent = claim_slot(flows, sequence, flows->sighting.psn);

	if (sent) {
		note_copy(sent, frame);
		sent->first_frame = frame->number;
		sent->digest = digest_of(packet);
		sent->messages = sequence->messages;
		sent->sends = sequence->sends;
		sent->length = (uint16_t)packet->payload_length;
		sent->opcode = packet->opcode;
		sent->is_vague = frame_is_vague(frame);
	}
	if (operation_is_fetch(packet_operation(packet)))
		remember_fetch(sequence, frame, &flows->sighting);
}

static void learn_mtu(struct flow *flow, const struct packet *packet)
{
	uint32_t length = packet->payload_length;

	if (!flow->mtu && packet_has(packet, HAS_PAYLOAD) && !packet_has(packet, IS_LAST) &&
	    length >= SMALLEST_MTU && length <= MAX_PAYLOAD_LENGTH && !(length & (length - 1)))
		flow->mtu = length;
}

/* Without the CM, a QP that is reset and used again shows only by this. */
static bool has_restarted(const struct flow *flow, const struct rdma_frame *frame)
{
	const struct sequence *sequence = &flow->sequence;
	uint64_t psn = extend_psn(sequence, frame->packet.psn);
	const struct sent *sent = sequence_sent(sequence, psn);
	bool has_ended = sequence->acked_psn >= sequence->next_psn || sequence->fatal_psn ||
			 flow->service == SERVICE_UC;

	if (psn + RESTART_DISTANCE < sequence->acked_psn ||
	    psn > sequence->next_psn + RESTART_DISTANCE)
		return !sequence->open_read && !sequence->open_psns;
	if (psn != sequence->first_psn || !packet_has(&frame->packet, IS_FIRST) || !has_ended ||
	    flow->is_announced)
		return false;
	/* The same packet may be a retry, unless it lies further back than retries go. */
	return !sent || !is_same(sent, frame) || sequence->fatal_psn ||
	       (sequence->next_psn - psn > max_u64(sequence->most_in_flight, FIRST_SENT_SIZE) &&
		frame->time > flow->last_request_at + PAUSE_BETWEEN_CONNECTIONS);
}

static void begin(struct flows *flows, struct flow *flow, uint32_t psn)
{
	struct sequence *sequence = &flow->sequence;
	int32_t lead = psn_offset(flow->starting_psn, psn);

	flows->sighting.is_opening = true;
	flows->sighting.is_restart = sequence->next_psn;
	if (sequence->next_psn) {
		losses_finish(flows, flow);
		flow->mtu = flow->announced_mtu;
		flow->has_peers_mtu = false;
	} else if (flow->is_announced && lead >= 0 && lead < RESTART_DISTANCE) {
		psn = flow->starting_psn;
	}
	sequence_forget(flows, sequence);
	sequence->first_psn = sequence->next_psn = sequence->whole_since = sequence->acked_psn =
		FIRST_EXTENDED_PSN + psn;
}

/* A READ's PSNs depend on the MTU, which may come to light only afterwards. */
static void close_read(struct flow *flow, uint64_t psn)
{
	struct sequence *sequence = &flow->sequence;
	uint32_t length = sequence->open_read;
	uint64_t start = sequence->next_psn - message_packets(length, MAX_PAYLOAD_LENGTH);

	sequence->open_read = 0;
	for (uint32_t mtu = SMALLEST_MTU; mtu <= MAX_PAYLOAD_LENGTH; mtu *= 2)
		if (flow->mtu ? mtu == flow->mtu : start + message_packets(length, mtu) == psn)
			sequence->next_psn = start + message_packets(length, mtu);
}

/* The newest request is vague, and turns out to have the PSNs before `end`. */
static void stretch(struct sequence *sequence, uint64_t end)
{
	struct fetch *fetch = sequence->fetch_count ? fetch_of_age(sequence, 1) : NULL;

	if (end <= sequence->next_psn)
		return;
	if (fetch && fetch->vague_psns && fetch->psn + fetch->vague_psns == sequence->next_psn)
		fetch->vague_psns = (uint32_t)(end - fetch->psn);
	sequence->next_psn = end;
}

/* Settles where the newest request ends, if that was open and this one shows it. */
static void close_newest(struct flow *flow, struct sighting *seen)
{
	struct sequence *sequence = &flow->sequence;

	if (sequence->open_psns && seen->psn >= sequence->next_psn) {
		if (seen->psn <= sequence_reach(sequence))
			stretch(sequence, seen->psn);
		sequence->open_read = sequence->open_psns = 0;
		seen->knows_last = false;
	} else if (sequence->open_read && (flow->mtu || seen->psn >= sequence->next_psn)) {
		/* A PSN that fits some MTU may as well be one after a loss. */
		seen->knows_last = flow->mtu || sequence->open_read <= SMALLEST_MTU;
		close_read(flow, seen->psn);
	}
}

static void classify_old(const struct flow *flow, const struct rdma_frame *frame,
			 struct sighting *seen)
{
	const struct sequence *sequence = &flow->sequence;
	const struct sent *sent = sequence_sent(sequence, seen->psn);
	const struct fetch *fetch = flow_fetch(flow, seen->psn);
	uint64_t time = frame->time;

	seen->order =
		sent || fetch || seen->psn >= sequence->whole_since ? ORDER_REPEAT : ORDER_LATE;
	/* At the responder, the first copy of what a NAK asks for was never seen. */
	seen->is_retransmission = seen->order == ORDER_REPEAT || seen->psn == sequence->asked_psn;
	if (sent) {
		seen->earlier = *sent;
		seen->differs = !is_same(sent, frame);
		seen->repeats_frame = sent->frame;
		time = sent->time;
	} else if (fetch) {
		seen->repeats_frame = fetch->frame;
		time = fetch->time;
	}
	seen->repeats_after = frame->time > time ? frame->time - time : 0;
}

static void take_new(struct flows *flows, const struct rdma_frame *frame)
{
	const struct sighting *seen = &flows->sighting;
	const struct packet *packet = &frame->packet;
	struct flow *flow = seen->flow;
	struct sequence *sequence = &flow->sequence;
	bool is_read = packet_operation(packet) == OPERATION_READ;

	sequence->has_gaps |= seen->order == ORDER_AFTER_GAP;
	if (seen->order == ORDER_AFTER_GAP)
		sequence->whole_since = seen->psn;
	sequence->messages += packet_has(packet, IS_LAST);
	sequence->sends +=
		packet_has(packet, IS_LAST) && packet_operation(packet) == OPERATION_SEND;
	remember(flows, frame);
	sequence->next_psn = seen->psn + 1;
	if (is_read && frame->form == FORM_DECODED) {
		sequence->next_psn =
			seen->psn + message_packets(packet->dma_length,
						    flow->mtu ? flow->mtu : MAX_PAYLOAD_LENGTH);
		sequence->open_read = flow->mtu ? 0 : packet->dma_length;
	}
	if (is_read && frame_is_vague(frame))
		sequence->open_psns = PSN_HALF / 2;
	else if (frame_may_be_cut_run(frame))
		sequence->open_psns = LONGEST_RUN;
	if (sequence->next_psn > sequence->acked_psn)
		sequence->most_in_flight = (uint32_t)max_u64(
			sequence->most_in_flight, sequence->next_psn - sequence->acked_psn);
}

static void take_repeat(struct flow *flow, const struct rdma_frame *frame, uint64_t psn)
{
	struct sent *sent = sequence_sent(&flow->sequence, psn);
	struct fetch *fetch = flow_fetch(flow, psn);

	if (sent)
		note_copy(sent, frame);
	if (fetch) {
		fetch->was_repeated = true;
		fetch->frame = frame->number;
		fetch->time = frame->time;
	}
}

void sequence_add_request(struct flows *flows, const struct rdma_frame *frame)
{
	struct sighting *seen = &flows->sighting;
	struct flow *flow = seen->requests = seen->flow;
	struct sequence *sequence = &flow->sequence;
	uint32_t psn = frame->packet.psn;

	if (!sequence->next_psn || has_restarted(flow, frame))
		begin(flows, flow, psn);
	seen->knows_last = !seen->is_opening || (flow->is_announced && psn == flow->starting_psn);
	seen->psn = extend_psn(sequence, psn);
	close_newest(flow, seen);
	learn_mtu(flow, &frame->packet);
	seen->expected_psn = sequence->next_psn;
	seen->acked_psn = sequence->acked_psn;
	seen->is_acked = seen->psn >= sequence->first_psn &&
			 seen->psn < max_u64(sequence->acked_psn, sequence->early_psn);
	if (seen->psn < sequence->next_psn)
		classify_old(flow, frame, seen);
	else
		seen->order = seen->psn == sequence->next_psn ? ORDER_NEXT : ORDER_AFTER_GAP;
	losses_add_request(flows, frame);
	seen->is_retransmission |= seen->order == ORDER_LATE && sequence->recovery.is_retrying;
	flows->retransmissions += seen->is_retransmission;
	sequence->rounds += seen->is_retransmission && seen->psn <= sequence->previous_psn;
	if (seen->order == ORDER_REPEAT) {
		take_repeat(flow, frame, seen->psn);
	} else if (seen->order == ORDER_LATE) {
		sequence->has_gaps = true;
		remember(flows, frame);
	} else {
		take_new(flows, frame);
	}
	if (seen->psn <= sequence->asked_psn)
		sequence->asked_psn = 0;
	sequence->previous_psn = seen->psn;
}

static enum order place_response(const struct sequence *sequence, uint64_t psn, bool is_nak)
{
	uint64_t reach = sequence_reach(sequence);

	if (psn > reach + RESTART_DISTANCE || psn + RESTART_DISTANCE < sequence->acked_psn)
		return ORDER_FAR;
	/* A NAK says what the responder expects, which is anything if the two disagree. */
	return is_nak || psn < reach ? ORDER_ANSWER : ORDER_EARLY;
}

/* A READ whose length was cut off ends where its last response shows, at `end`. */
static void end_vague_read(struct sequence *sequence, struct fetch *fetch, uint64_t end)
{
	uint64_t assumed_end = fetch->psn + fetch->vague_psns;

	if (assumed_end > end) {
		sequence->whole_since = max_u64(sequence->whole_since, assumed_end);
		sequence->has_gaps = true;
	} else if (end == sequence->next_psn) {
		sequence->open_psns = 0;
	}
	fetch->vague_psns = (uint32_t)(end - fetch->psn);
}

static void take_answer(struct flows *flows, const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;
	struct sighting *seen = &flows->sighting;
	struct sequence *sequence = &seen->requests->sequence;
	bool is_nak = aeth_kind(packet) != AETH_ACK;
	uint64_t end = seen->psn + !is_nak;
	struct fetch *fetch;
	struct sent *sent;

	if (sequence->open_psns)
		stretch(sequence, end);
	losses_add_response(flows, frame);
	fetch = packet_operation(packet) == OPERATION_ACK ? NULL
							  : flow_fetch(seen->requests, seen->psn);
	if (fetch && fetch->vague_psns && packet_has(packet, IS_LAST))
		end_vague_read(sequence, fetch, end);
	sent = claim_slot(flows, sequence, seen->psn);
	if (sent && !is_nak) {
		sent->answer_frame = frame->number;
		sent->answer_segment = (uint16_t)frame->segment;
	}
	seen->answers_frame = fetch ? fetch->frame : sent ? sent->frame : 0;
	if (aeth_kind(packet) == AETH_NAK && seen->psn >= sequence->acked_psn)
		*(aeth_code(packet) == NAK_PSN_SEQUENCE ? &sequence->asked_psn
							: &sequence->fatal_psn) = seen->psn;
	sequence->acked_psn = max_u64(sequence->acked_psn, end);
	if (end > sequence->asked_psn)
		sequence->asked_psn = 0;
	if (end > sequence->fatal_psn && !is_nak)
		sequence->fatal_psn = 0;
}

void sequence_add_response(struct flows *flows, const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;
	struct sighting *seen = &flows->sighting;
	struct flow *flow = seen->flow, *requests = flow->peer;
	bool is_nak = aeth_kind(packet) != AETH_ACK;
	struct sequence *sequence;

	learn_mtu(flow, packet);
	if (!requests || !requests->sequence.next_psn) {
		flows->has_stray_responses = true;
		if (!is_nak)
			flow->stray =
				(struct stray_ack){ frame->number, packet->psn, packet->msn,
						    packet_operation(packet) == OPERATION_ACK };
		return;
	}
	if (!requests->mtu && flow->mtu) {
		requests->mtu = flow->mtu;
		requests->has_peers_mtu = true;
	}
	sequence = &requests->sequence;
	seen->requests = requests;
	seen->stray = flow->stray;
	flow->stray.frame = 0;
	seen->psn = extend_psn(sequence, packet->psn);
	seen->expected_psn = sequence->next_psn;
	seen->acked_psn = sequence->acked_psn;
	seen->order = place_response(sequence, seen->psn, is_nak);
	if (seen->stray.frame &&
	    place_response(sequence, extend_psn(sequence, seen->stray.psn), false) != ORDER_FAR)
		sequence->early_psn = extend_psn(sequence, seen->stray.psn) + 1;
	if (seen->order == ORDER_ANSWER)
		take_answer(flows, frame);
	else if (seen->order == ORDER_EARLY)
		sequence->early_psn = max_u64(sequence->early_psn, seen->psn + 1);
}

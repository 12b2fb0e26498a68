/*
 * The engine as responder. For each response of the device's, it is given real requests until it
 * has a response with that PSN. Receives, keys and memory are what the device's response implies.
 */
#include "pcap/replay/stream.h"

/* A READ that has more responses than this missing in a row is given up. */
#define MOST_UNSEEN_RESPONSES 4096

static bool is_nak_for(const struct held *response, uint32_t psn, uint8_t syndrome)
{
	return response && response->packet.psn == psn && response->packet.syndrome == syndrome;
}

/* What an atomic found in memory shows in its response, which may be lost once or twice. */
static uint64_t original_of(const struct held *response, uint32_t psn)
{
	const struct list *head = &stream_of(response->flow)->replay->ahead, *node = head;
	const struct held *held = response;

	for (int i = 0; i < LONGEST_SEARCH; i++) {
		if (held->flow == response->flow && held->packet.psn == psn &&
		    packet_has(&held->packet, HAS_ATOMIC_ACK_ETH))
			return held->packet.original;
		node = node->next;
		if (node == head)
			break;
		held = container_of(node, struct held, in_window);
	}
	return 0;
}

/* Sets the scene for the answer that the device gave, if `response` is that answer. */
static void prepare(struct side *side, struct packet *packet, const struct held *response)
{
	struct qp *qp = side->qp;
	struct ibv_sge sge = { 0, MAX_MESSAGE_LENGTH, side->region->lkey };
	bool is_answer = response && response->packet.psn == packet->psn;
	bool is_expected = !qp_is_reliable(qp) || packet->psn == qp->responder.expected_psn;
	bool needs_receive = packet_operation(packet) == OPERATION_SEND
				     ? packet_has(packet, IS_FIRST)
				     : packet_has(packet, HAS_IMMEDIATE);

	if (is_answer && aeth_kind(&response->packet) == AETH_RNR_NAK)
		qp_modify(qp,
			  &(struct ibv_qp_attr){ .min_rnr_timer = aeth_code(&response->packet) },
			  IBV_QP_MIN_RNR_TIMER);
	else if (needs_receive && is_expected && qp->rq.room)
		qp_post_receive(qp, &(struct ibv_recv_wr){ .sg_list = &sge, .num_sge = 1 });
	packet->rkey = is_nak_for(response, packet->psn, AETH_NAK | NAK_REMOTE_ACCESS)
			       ? 0
			       : side->region->rkey;
	if (packet_has(packet, HAS_IETH))
		packet->immediate = side_window_key(side);
	if (response && packet_has(packet, HAS_ATOMIC_ETH))
		side->original = original_of(response, packet->psn);
}

static void deliver(struct side *side, struct packet packet, const struct held *response)
{
	prepare(side, &packet, response);
	side_push(side, packet);
	side_poll(side);
}

static bool start_at(struct stream *stream, const struct held *request)
{
	static const uint8_t zeros[MAX_PAYLOAD_LENGTH];
	const struct flow *flow = stream->flow;
	const struct packet *packet = &request->packet;
	struct player *player = &stream->responder;
	struct side_config config = { .qpn = flow->dest_qp,
				      .dest_qp = flow->peer ? flow->peer->dest_qp : 0 };
	struct message message;

	stream->knows_msn =
		!player->has_begun && flow->is_announced && flow->starting_psn == packet->psn;
	if (!player_start(player, request, config))
		return false;
	if (packet_has(packet, IS_FIRST))
		return true;
	message = stream_message(request);
	player->is_guessing = message.is_open;
	player->guess_psn = message.end_psn;
	deliver(player->side,
		(struct packet){
			.opcode = opcode_find(flow->service, packet_operation(packet), IS_FIRST),
			.psn = psn_add(packet->psn, PSN_MASK),
			.dma_length = stream_mtu(stream) + message.length,
			.payload_length = stream_mtu(stream),
			.payload = zeros },
		NULL);
	return true;
}

/* Whether a request with that PSN is yet to be delivered. */
static bool is_coming(const struct stream *stream, uint32_t psn)
{
	const struct list *head = &stream->undelivered_requests, *node = head->next;

	for (int i = 0; i < LONGEST_SEARCH && node != head; i++, node = node->next)
		if (container_of(node, struct held, undelivered)->packet.psn == psn)
			return true;
	return false;
}

/* Whether the device must have had requests before this one that the capture lacks. */
static bool follows_gap(const struct stream *stream, const struct held *request,
			const struct held *response)
{
	const struct qp *qp = stream->responder.side->qp;
	uint32_t expected = qp->responder.expected_psn;

	if (qp->service == SERVICE_UD)
		return false;
	if (qp->service == SERVICE_UC)
		return request->packet.psn != expected;
	return psn_offset(expected, request->packet.psn) > 0 &&
	       !is_nak_for(response, expected, AETH_NAK | NAK_PSN_SEQUENCE) &&
	       !is_coming(stream, expected);
}

/* Without responses, all that shows is whether the engine takes the data. */
static void check_placed(const struct side *side, const struct held *request)
{
	uint64_t length = request->packet.payload_length +
			  (packet_has(&request->packet, HAS_DETH) ? GRH_LENGTH : 0);

	if (side->placed != length)
		differ(request, "placed", side->placed, length);
}

static void feed(struct stream *stream, struct held *request, const struct held *response)
{
	struct packet packet = request->packet;
	struct player *player = &stream->responder;

	list_remove(&request->undelivered);
	/* To start beyond what the device has got to would be to start wrong. */
	if (!player->side && response && psn_offset(response->packet.psn, packet.psn) > 0)
		return;
	if ((!player->side || player_is_stale(player, request) ||
	     follows_gap(stream, request, response)) &&
	    !start_at(stream, request))
		return;
	/* It was lost after it was captured. */
	if (is_nak_for(response, packet.psn, AETH_NAK | NAK_PSN_SEQUENCE))
		return;
	if (response && response->packet.psn == packet.psn && !packet.ack_request &&
	    packet_operation(&response->packet) == OPERATION_ACK &&
	    aeth_kind(&response->packet) == AETH_ACK) {
		packet.ack_request = true;
		stream->replay->freedoms[FREEDOM_UNASKED_ACK]++;
	}
	if (packet_operation(&packet) == OPERATION_READ)
		stream->read = (struct read){ packet.address, packet.psn, request->is_stale };
	deliver(player->side, packet, response);
	if (!qp_is_reliable(player->side->qp))
		check_placed(player->side, request);
}

/* Where requests were repeated, one PSN has several responses, and not all need be captured. */
static bool corresponds(const struct stream *stream, const struct packet *ours,
			const struct held *wanted)
{
	const struct packet *theirs = &wanted->packet;
	uint8_t sequence_nak = AETH_NAK | NAK_PSN_SEQUENCE;

	if (ours->psn != theirs->psn ||
	    (ours->syndrome == sequence_nak) != (theirs->syndrome == sequence_nak))
		return false;
	if (aeth_kind(ours) == AETH_ACK && aeth_kind(theirs) == AETH_ACK &&
	    (packet_operation(ours) == OPERATION_ACK) !=
		    (packet_operation(theirs) == OPERATION_ACK))
		return false;
	return packet_has(ours, IS_FIRST) == packet_has(theirs, IS_FIRST) ||
	       !is_coming(stream, theirs->psn);
}

/* Returns the engine's response with the PSN of `wanted`, after dropping any others. */
static const struct packet *pull(struct stream *stream, const struct held *wanted)
{
	struct side *side = stream->responder.side;

	for (int unseen = 0; side && unseen < MOST_UNSEEN_RESPONSES; unseen++) {
		const struct packet *ours;

		if (wanted) {
			side->known_address =
				stream->read.address +
				(uint64_t)psn_distance(stream->read.psn, wanted->packet.psn) *
					side->qp->mtu;
			side->known_bytes = wanted->payload;
			side->known_length = wanted->packet.payload_length;
		}
		ours = side_pull(side);
		if (!ours || (wanted && corresponds(stream, ours, wanted)))
			return ours;
		if (!wanted)
			continue;
		if (packet_operation(ours) == OPERATION_ACK && aeth_kind(ours) == AETH_ACK)
			stream->replay->freedoms[FREEDOM_ACK_COALESCING]++;
		else if (qp_state(side->qp) == IBV_QPS_ERR)
			return ours; /* we refuse what the device took */
		else
			note_gap(wanted, GAP_MISSING);
	}
	player_stop(stream, &stream->responder);
	return NULL;
}

void take_request(struct held *request)
{
	struct stream *stream = stream_of(request->flow);

	pull(stream, NULL);
	feed(stream, request, NULL);
}

static bool is_repeated(const struct stream *stream, const struct held *request)
{
	const struct side *side = stream->responder.side;

	return side && psn_offset(side->qp->responder.expected_psn, request->packet.psn) < 0;
}

/* The next request, if the response can have come after it. */
static struct held *request_for(const struct stream *stream, const struct held *response)
{
	uint32_t psn = response->packet.psn;
	struct held *request;

	if (list_is_empty(&stream->undelivered_requests))
		return NULL;
	request = container_of(stream->undelivered_requests.next, struct held, undelivered);
	/* A sniffer may record a response before its request. With a repeated one, that is a guess.
	 */
	if (request->frame > response->frame &&
	    (psn_offset(psn, request->packet.psn) > 0 || is_repeated(stream, request)))
		return NULL;
	if (psn_offset(psn, request->packet.psn) <= 0)
		return request;
	return is_nak_for(response, psn, AETH_NAK | NAK_PSN_SEQUENCE) || is_coming(stream, psn)
		       ? request
		       : NULL;
}

/* After a wrong MSN, the device may count on from the wrong one or from the right one. */
static void compare_counting_alike(struct stream *stream, struct packet ours,
				   const struct held *response)
{
	uint32_t lead = psn_distance(ours.msn, response->packet.msn);

	if (packet_has(&ours, HAS_AETH) && packet_has(&response->packet, HAS_AETH)) {
		if (!stream->knows_msn || lead == stream->other_msn_lead)
			stream->msn_lead = lead;
		stream->knows_msn |= !response->is_stale;
		stream->other_msn_lead = lead;
		ours.msn = psn_add(ours.msn, stream->msn_lead);
	}
	compare(&ours, response);
}

/* Such as a receive that was too small, or a right that the QP lacked. */
static bool may_have_hidden_cause(const struct held *response)
{
	return aeth_kind(&response->packet) == AETH_NAK &&
	       aeth_code(&response->packet) != NAK_PSN_SEQUENCE;
}

/* The device asks for a request that the engine has had, so the two have not seen the same. */
static bool is_overtaken(const struct side *side, const struct held *response)
{
	return side && aeth_kind(&response->packet) != AETH_ACK &&
	       psn_offset(side->qp->responder.expected_psn, response->packet.psn) < 0;
}

/* Whether the device's responses run on from this one to a LAST, and the FIRST never comes. */
static bool begins_series(const struct held *response)
{
	const struct list *head = &stream_of(response->flow)->replay->ahead, *node = head->next;
	uint32_t next_psn = psn_add(response->packet.psn, 1);
	bool has_ended = false;

	for (int i = 0; i < LONGEST_SEARCH && node != head; i++, node = node->next) {
		const struct held *held = container_of(node, struct held, in_window);

		if (held->flow != response->flow || !packet_has(&held->packet, IS_RESPONSE))
			continue;
		if (held->packet.psn == response->packet.psn && packet_has(&held->packet, IS_FIRST))
			return false;
		if (has_ended)
			continue;
		if (held->packet.psn != next_psn)
			return false;
		next_psn = psn_add(next_psn, 1);
		has_ended = packet_has(&held->packet, IS_LAST);
	}
	return has_ended;
}

static bool counts_otherwise(const struct stream *stream, const struct packet *ours,
			     const struct packet *theirs)
{
	return stream->knows_msn && packet_has(ours, HAS_AETH) && packet_has(theirs, HAS_AETH) &&
	       psn_add(ours->msn, stream->msn_lead) != theirs->msn;
}

/* Where a request was sent several times, the device may be answering another copy than we are. */
static bool may_answer_other_copy(const struct stream *stream, const struct packet *ours,
				  const struct held *response)
{
	const struct packet *theirs = &response->packet;

	if (packet_operation(ours) == OPERATION_READ_RESPONSE &&
	    packet_operation(theirs) == OPERATION_READ_RESPONSE &&
	    packet_has(ours, IS_FIRST) != packet_has(theirs, IS_FIRST) && stream->read.is_repeat)
		return packet_has(theirs, IS_FIRST | IS_LAST) ||
		       psn_offset(stream->last_response_psn, theirs->psn) > 0 ||
		       !begins_series(response);
	return response->is_stale && counts_otherwise(stream, ours, theirs);
}

static bool may_be_anothers(struct stream *stream, const struct packet *ours,
			    const struct packet *theirs)
{
	return (packet_operation(ours) != packet_operation(theirs) ||
		counts_otherwise(stream, ours, theirs)) &&
	       stream_doubts_pairing(stream);
}

void play_response(struct held *response)
{
	struct stream *stream = response->flow->peer ? stream_of(response->flow->peer) : NULL;
	const struct packet *ours;
	struct held *request;

	if (!stream) {
		note_gap(response, GAP_ONE_DIRECTION);
		return;
	}
	if (is_overtaken(stream->responder.side, response))
		player_stop(stream, &stream->responder);
	while (!(ours = pull(stream, response)) && (request = request_for(stream, response)))
		feed(stream, request, response);
	if ((may_have_hidden_cause(response) && (!ours || aeth_kind(ours) == AETH_ACK)) ||
	    (ours && may_answer_other_copy(stream, ours, response)))
		note_gap(response, GAP_UNEXPLAINED);
	else if (ours && may_be_anothers(stream, ours, &response->packet))
		note_gap(response, GAP_ONE_DIRECTION);
	else if (ours)
		compare_counting_alike(stream, *ours, response);
	else
		note_gap(response, GAP_MISSING);
	stream->last_response_psn = response->packet.psn;
}

/*
 * The engine as requester. It is posted the work requests that the device's packets imply. It gets
 * the real responses as late as it can, since one that was captured may still have been lost.
 */
#include "transport/engine/requester.h"
#include "pcap/replay/stream.h"

#define BUFFER_ADDRESS 0x10000

static enum ibv_wr_opcode verb_for(enum operation operation, const struct packet *last)
{
	unsigned int header =
		last ? opcode_table[last->opcode].flags & (HAS_IMMEDIATE | HAS_IETH) : 0;
	enum ibv_wr_opcode plain = IBV_WR_SEND;

	for (enum ibv_wr_opcode verb = 0; verb <= IBV_WR_SEND_WITH_INV; verb++) {
		const struct request_kind *kind = request_kind_of(verb);

		if (!kind || kind->operation != operation)
			continue;
		if (kind->last_header == header)
			return verb;
		if (!kind->last_header)
			plain = verb;
	}
	return plain;
}

static void aim(struct side *side, const struct packet *first, struct ibv_send_wr *wr)
{
	if (packet_has(first, HAS_DETH)) {
		wr->wr.ud.ah = &side->ah.verbs;
		wr->wr.ud.remote_qpn = first->dest_qp;
		wr->wr.ud.remote_qkey = first->qkey;
	} else if (packet_has(first, HAS_ATOMIC_ETH)) {
		bool swaps = packet_operation(first) == OPERATION_COMPARE_SWAP;

		wr->wr.atomic.remote_addr = first->address;
		wr->wr.atomic.rkey = first->rkey;
		wr->wr.atomic.compare_add = swaps ? first->compare : first->swap_add;
		wr->wr.atomic.swap = first->swap_add;
		wr->sg_list->length = sizeof(uint64_t);
	} else if (packet_has(first, HAS_RETH)) {
		wr->wr.rdma.remote_addr = first->address;
		wr->wr.rdma.rkey = first->rkey;
		wr->sg_list->length = first->dma_length;
	}
}

/* `unseen` is how many bytes of the message come before this packet. */
static void post(struct stream *stream, const struct held *request, uint32_t unseen)
{
	struct side *side = stream->requester.side;
	struct message message = stream_message(request);
	struct ibv_sge sge = { BUFFER_ADDRESS, unseen + message.length, side->region->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = verb_for(packet_operation(&request->packet),
						     message.last) };

	if (message.last) {
		wr.send_flags = message.last->solicited ? IBV_SEND_SOLICITED : 0;
		if (packet_has(message.last, HAS_IETH))
			wr.invalidate_rkey = message.last->immediate;
		else
			wr.imm_data = htobe32(message.last->immediate);
	}
	aim(side, &request->packet, &wr);
	stream->message_psn = side->qp->sq.next_psn & PSN_MASK;
	stream->requester.is_guessing = message.is_open;
	stream->requester.guess_psn = message.end_psn;
	qp_post_send(side->qp, &wr);
}

/* Lets the engine send a packet, while its buffer holds the payload of `source`. */
static const struct packet *pull(struct side *side, const struct held *source)
{
	const struct packet *packet;

	side->known_address = BUFFER_ADDRESS + (uint64_t)source->offset;
	side->known_bytes = source->payload;
	side->known_length = source->packet.payload_length;
	packet = side_pull(side);
	side_poll(side);
	return packet;
}

static const struct packet *send_fresh(struct stream *stream, struct held *request)
{
	struct side *side = stream->requester.side;

	if (side->qp->sq.sending == side->qp->sq.posted)
		post(stream, request, 0);
	request->offset = psn_distance(stream->message_psn, request->packet.psn) * side->qp->mtu;
	return pull(side, request);
}

static const struct packet *start_at(struct stream *stream, struct held *request)
{
	const struct flow *flow = stream->flow;
	struct side_config config = { .qpn = flow->peer ? flow->peer->dest_qp
							: request->packet.source_qp,
				      .dest_qp = flow->dest_qp };

	if (!player_start(&stream->requester, request, config))
		return NULL;
	if (!packet_has(&request->packet, IS_FIRST)) {
		post(stream, request, stream_mtu(stream));
		side_pull(stream->requester.side);
	}
	stream->joined_psn = stream->requester.side->qp->requester.fresh_psn;
	return send_fresh(stream, request);
}

void take_response(struct held *response)
{
	struct flow *peer = response->flow->peer;
	struct side *side = peer ? stream_of(peer)->requester.side : NULL;

	list_remove(&response->undelivered);
	if (!side)
		return;
	side_push(side, response->packet);
	if (side_poll(side) == IBV_WC_BAD_RESP_ERR) {
		if (stream_doubts_pairing(stream_of(peer)))
			note_gap(response, GAP_ONE_DIRECTION);
		else
			differ(response, "completion", IBV_WC_BAD_RESP_ERR, IBV_WC_SUCCESS);
	}
	/* How often to retry, and how much to keep in flight, was the device's to decide. */
	requester_adopt_attributes(side->qp);
}

/* The oldest response that is still to be delivered, if it was captured before the request. */
static struct held *response_before(const struct held *request)
{
	struct flow *peer = request->flow->peer;
	struct held *response;

	if (!peer || list_is_empty(&stream_of(peer)->undelivered_responses))
		return NULL;
	response =
		container_of(stream_of(peer)->undelivered_responses.next, struct held, undelivered);
	return response->frame <= request->frame ? response : NULL;
}

static bool is_nak(const struct held *response)
{
	return aeth_kind(&response->packet) != AETH_ACK;
}

static bool is_full(const struct qp *qp)
{
	return !qp->sq.room || qp->requester.fetch_count == OWN_LIMITS.max_qp_rd_atom;
}

static const struct packet *go_on(struct stream *stream, struct held *request)
{
	const struct qp *qp = stream->requester.side->qp;
	struct held *response;

	while (is_full(qp) && (response = response_before(request)) && !is_nak(response))
		take_response(response);
	return is_full(qp) ? NULL : send_fresh(stream, request);
}

static const struct held *earlier_copy(const struct stream *stream, const struct held *request)
{
	const struct list *node = request->in_stream.prev;

	for (int i = 0; i < LONGEST_SEARCH && node != &stream->requests; i++, node = node->prev) {
		const struct held *held = container_of(node, struct held, in_stream);

		if (held->packet.psn == request->packet.psn)
			return held;
	}
	return NULL;
}

/* The device went back. Whatever acknowledged this request cannot have reached it. */
static void go_back(struct stream *stream, const struct held *request)
{
	struct side *side = stream->requester.side;
	const struct requester *requester = &side->qp->requester;
	struct held *response;

	while ((response = response_before(request))) {
		int32_t ahead = psn_offset(request->packet.psn, response->packet.psn);

		if (is_nak(response) ? !ahead : ahead < 0)
			take_response(response);
		else
			list_remove(&response->undelivered);
	}
	if (requester->waits_for_rnr) {
		side_wait(side);
	} else if ((requester->send_psn & PSN_MASK) != request->packet.psn) {
		side_wait(side);
		stream->replay->freedoms[FREEDOM_TIMEOUT]++;
	}
	requester_adopt_attributes(side->qp);
}

static const struct packet *send_again(struct stream *stream, struct held *request)
{
	struct side *side = stream->requester.side;
	const struct held *source =
		request->is_resumed_read ? request : earlier_copy(stream, request);

	if ((side->qp->requester.send_psn & PSN_MASK) != request->packet.psn)
		go_back(stream, request);
	/* The rest of a READ is asked for at a PSN that no request had. */
	if (!source && packet_operation(&request->packet) == OPERATION_READ)
		source = request;
	if (!source || source->captured < request->captured)
		return NULL;
	request->offset = source->offset;
	return pull(side, source);
}

/* Returns NULL, or a packet with another PSN, if the engine cannot get there from where it is. */
static const struct packet *follow(struct stream *stream, struct held *request, enum gap *gap)
{
	const struct packet *packet = &request->packet;
	const struct qp *qp = stream->requester.side->qp;
	int32_t ahead = psn_offset(qp->requester.fresh_psn & PSN_MASK, packet->psn);

	/* A UD QP's PSNs also count what it sends elsewhere. */
	if (qp->service == SERVICE_UD)
		return ahead || packet->source_qp != qp_number(qp) ? NULL
								   : send_fresh(stream, request);
	if (!ahead)
		return go_on(stream, request);
	*gap = ahead > 0 ? GAP_MISSING : GAP_UNEXPLAINED;
	if (ahead > 0 || !qp_is_reliable(qp) ||
	    (uint64_t)-ahead > qp->requester.fresh_psn - stream->joined_psn)
		return NULL;
	return send_again(stream, request);
}

void play_request(struct held *request)
{
	struct stream *stream = stream_of(request->flow);
	const struct flow *flow = request->flow;
	const struct packet *ours = NULL;
	enum gap gap = GAP_COUNT;

	if (!stream->requester.has_begun && flow->service != SERVICE_UD) {
		if (!flow->is_announced)
			gap = GAP_MIDWAY;
		else if (flow->starting_psn != request->packet.psn)
			gap = GAP_MISSING;
	}
	if (stream->requester.side && !player_is_stale(&stream->requester, request))
		ours = follow(stream, request, &gap);
	if (!ours || ours->psn != request->packet.psn) {
		if (gap != GAP_COUNT)
			note_gap(request, gap);
		ours = start_at(stream, request);
	}
	if (ours)
		compare(ours, request);
	else if (stream->requester.side)
		differ(request, "sent", false, true);
}

/* The window, through which every packet moves: it is held, then played, then retired. */
#include <stdlib.h>

#include "pcap/replay/stream.h"

/* For each half of the window. */
#define WINDOW_BYTES ((size_t)16 << 20)

/* With more engines than this, a connection gives up its own once it has left the window. */
#define SPARE_SIDES 1024

bool replay_init(struct replay *replay,
		 void (*report)(struct replay *replay, const struct difference *difference))
{
	*replay = (struct replay){ .report = report };
	list_init(&replay->ahead);
	list_init(&replay->behind);
	return flows_init(&replay->flows, sizeof(struct stream));
}

const struct tally *replay_tally(const struct flow *flow)
{
	return &((const struct stream *)flow->extra)->tally;
}

static size_t size_of(const struct held *held)
{
	return sizeof(*held) + held->packet.payload_length;
}

static void play_next(struct replay *replay)
{
	struct held *held = container_of(list_pop(&replay->ahead), struct held, in_window);

	list_append(&replay->behind, &held->in_window);
	replay->bytes_ahead -= size_of(held);
	replay->bytes_behind += size_of(held);
	if (held->mtu)
		stream_of(held->flow)->mtu = held->mtu;
	(packet_has(&held->packet, IS_RESPONSE) ? play_response : play_request)(held);
}

static void stop_players(struct stream *stream)
{
	player_stop(stream, &stream->requester);
	player_stop(stream, &stream->responder);
}

static void stop_if_idle(const struct replay *replay, struct flow *flow)
{
	if (replay->open_sides <= SPARE_SIDES || stream_of(flow)->held_count ||
	    (flow->peer && stream_of(flow->peer)->held_count))
		return;
	stop_players(stream_of(flow));
	if (flow->peer)
		stop_players(stream_of(flow->peer));
}

static void retire(struct replay *replay, struct held *held)
{
	bool is_response = packet_has(&held->packet, IS_RESPONSE);
	const struct flow *peer = held->flow->peer;

	if (list_is_linked(&held->undelivered))
		(is_response ? take_response : take_request)(held);
	if (!is_response && held->flow->service == SERVICE_RC && !(peer && peer->has_responses))
		note_gap(held, GAP_ONE_DIRECTION);
	list_remove(&held->in_stream);
	replay->bytes_behind -= size_of(held);
	list_remove(&held->in_window);
	stream_of(held->flow)->held_count--;
	stop_if_idle(replay, held->flow);
	free(held);
}

static void shrink_window(struct replay *replay, size_t bytes)
{
	while (replay->bytes_ahead > bytes)
		play_next(replay);
	list_for_each_safe(node, &replay->behind) {
		if (replay->bytes_behind <= bytes)
			break;
		retire(replay, container_of(node, struct held, in_window));
	}
}

static void open_stream(struct replay *replay, struct flow *flow)
{
	struct stream *stream = flow ? stream_of(flow) : NULL;

	if (!stream || stream->replay)
		return;
	stream->replay = replay;
	stream->flow = flow;
	list_init(&stream->requests);
	list_init(&stream->undelivered_requests);
	list_init(&stream->undelivered_responses);
}

static bool can_be_played(const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;

	return frame->form == FORM_DECODED && opcode_service(packet->opcode) != SERVICE_XRC &&
	       packet_operation(packet) != OPERATION_FLUSH &&
	       packet_operation(packet) != OPERATION_ATOMIC_WRITE &&
	       packet->payload_length <= MAX_PAYLOAD_LENGTH;
}

static void copy_frame(struct held *held, const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;
	size_t present = frame->captured - packet_headers_length(packet->opcode);

	held->packet = *packet;
	held->packet.payload = held->payload;
	held->captured = (uint32_t)min_u64(present, packet->payload_length);
	memcpy(held->payload, packet->payload, held->captured);
	if (!rdma_frame_is_whole(frame)) {
		note_gap(held, GAP_CUT_SHORT);
		return;
	}
	for (unsigned int i = 0; i < packet->pad; i++)
		held->has_odd_pad |= packet->payload[packet->payload_length + i] != 0;
	held->has_bad_icrc = frame->icrc == ICRC_BAD;
	if (!held->has_bad_icrc)
		return;
	held->right_icrc = rdma_frame_icrc(frame);
	memcpy(&held->icrc, frame->bytes + frame->length - sizeof(held->icrc), sizeof(held->icrc));
	held->icrc = le32toh(held->icrc);
}

static void hold(struct replay *replay, struct flow *flow, const struct rdma_frame *frame)
{
	const struct sighting *seen = &replay->flows.sighting;
	struct stream *stream = stream_of(flow);
	struct held key = { .flow = flow, .frame = frame->number };
	struct held *held = can_be_played(frame)
				    ? calloc(1, sizeof(*held) + frame->packet.payload_length)
				    : NULL;

	stream->tally.packets++;
	replay->headers_cut += frame->form == FORM_HEADERS_CUT;
	if (!held) {
		note_gap(&key, can_be_played(frame)    ? GAP_LIMIT
			       : frame_is_vague(frame) ? GAP_CUT_SHORT
						       : GAP_UNSUPPORTED);
		return;
	}
	*held = key;
	copy_frame(held, frame);
	stream->held_count++;
	held->mtu = flow->mtu;
	held->is_resumed_read = seen->repeats_frame && !seen->earlier.frame &&
				packet_operation(&frame->packet) == OPERATION_READ;
	held->is_stale = seen->psn < (packet_has(&frame->packet, IS_RESPONSE) ? seen->acked_psn
									      : seen->expected_psn);
	list_init(&held->in_stream);
	if (packet_has(&held->packet, IS_RESPONSE)) {
		list_append(&stream->undelivered_responses, &held->undelivered);
	} else {
		list_append(&stream->requests, &held->in_stream);
		list_append(&stream->undelivered_requests, &held->undelivered);
	}
	list_append(&replay->ahead, &held->in_window);
	replay->bytes_ahead += size_of(held);
}

/* QPs 0 and 1 are for management. */
static bool is_of_a_program(const struct rdma_frame *frame)
{
	return frame->form != FORM_NO_BTH && frame->form != FORM_UNKNOWN &&
	       frame->packet.opcode != OPCODE_CNP && frame->packet.dest_qp > 1;
}

void replay_add(struct replay *replay, const struct rdma_frame *frame)
{
	struct flow *flow = is_of_a_program(frame) ? flows_add(&replay->flows, frame) : NULL;

	if (frame->is_cm)
		flows_add_cm(&replay->flows, frame);
	if (!flow) {
		replay->left_out++;
		return;
	}
	open_stream(replay, flow);
	open_stream(replay, flow->peer);
	hold(replay, flow, frame);
	shrink_window(replay, WINDOW_BYTES);
}

void replay_finish(struct replay *replay)
{
	shrink_window(replay, 0);
}

void replay_release(struct replay *replay)
{
	list_splice(&replay->behind, &replay->ahead);
	list_for_each_safe(node, &replay->behind)
		free(container_of(node, struct held, in_window));
	list_for_each(node, &replay->flows.all)
		stop_players(stream_of(container_of(node, struct flow, link)));
	flows_release(&replay->flows);
}

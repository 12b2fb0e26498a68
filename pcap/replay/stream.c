#include "pcap/replay/stream.h"

/* Two for each direction of a connection. */
#define MAX_OPEN_SIDES 16384

/* Until a message takes two packets, the largest MTU does as well as any. */
uint32_t stream_mtu(const struct stream *stream)
{
	struct flow *peer = stream->flow->peer;

	if (stream->mtu)
		return stream->mtu;
	if (stream->flow->mtu)
		return stream->flow->mtu;
	return peer && peer->mtu ? peer->mtu : MAX_PAYLOAD_LENGTH;
}

struct message stream_message(const struct held *from)
{
	const struct stream *stream = stream_of(from->flow);
	uint32_t mtu = stream_mtu(stream);
	struct message message = { .end_psn = from->packet.psn };

	for (const struct list *node = &from->in_stream; node != &stream->requests;
	     node = node->next) {
		const struct packet *packet = &container_of(node, struct held, in_stream)->packet;
		int32_t ahead = psn_offset(message.end_psn, packet->psn);

		if (ahead > 0)
			break;
		if (ahead < 0)
			continue;
		if (message.length && packet_has(packet, IS_FIRST))
			return message;
		message.end_psn = psn_add(message.end_psn, 1);
		if (packet_has(packet, IS_LAST)) {
			message.length += packet->payload_length;
			message.last = packet;
			return message;
		}
		message.length += mtu;
	}
	message.length += mtu;
	message.is_open = true;
	return message;
}

void note_gap(const struct held *held, enum gap gap)
{
	uint64_t *frame = &stream_of(held->flow)->tally.gap_frames[gap];

	if (!*frame || held->frame < *frame)
		*frame = held->frame;
}

bool stream_doubts_pairing(struct stream *stream)
{
	if (!stream->has_judged_pairing)
		stream->is_pairing_doubtful =
			!flows_is_surely_paired(&stream->replay->flows, stream->flow);
	stream->has_judged_pairing = true;
	return stream->is_pairing_doubtful;
}

void player_stop(struct stream *stream, struct player *player)
{
	if (!player->side)
		return;
	side_close(player->side);
	player->side = NULL;
	stream->replay->open_sides--;
}

bool player_start(struct player *player, const struct held *request, struct side_config config)
{
	struct stream *stream = stream_of(request->flow);

	player_stop(stream, player);
	config.service = request->flow->service;
	config.mtu = stream_mtu(stream);
	config.qkey = request->packet.qkey;
	/* A message that is joined midway gets a made-up first packet. */
	config.psn =
		psn_add(request->packet.psn, packet_has(&request->packet, IS_FIRST) ? 0 : PSN_MASK);
	if (stream->replay->open_sides < MAX_OPEN_SIDES)
		player->side = side_open(&config);
	if (!player->side) {
		note_gap(request, GAP_LIMIT);
		return false;
	}
	stream->replay->open_sides++;
	player->has_begun = true;
	player->is_guessing = false;
	return true;
}

bool player_is_stale(const struct player *player, const struct held *request)
{
	const struct qp *qp = player->side->qp;

	return qp_state(qp) != IBV_QPS_RTS || qp->mtu != stream_mtu(stream_of(request->flow)) ||
	       qp->attr.qkey != request->packet.qkey ||
	       (player->is_guessing && request->packet.psn == player->guess_psn);
}

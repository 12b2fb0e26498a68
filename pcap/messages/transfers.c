/* The operations of RC, XRC and UC connections. */
#include <stdlib.h>

#include "pcap/messages/internal.h"

enum {
	SMALLEST_MTU = 256,
	ATOMIC_LENGTH = 8,
};

struct transfer {
	struct message message;
	enum operation operation;
	uint32_t last_psn;    /* so far; a READ's is that of its responses without a gap */
	uint32_t mtu, tail;   /* the payloads of a full packet and of the last */
	uint64_t end_address; /* what a resumed READ has in common with the first try */
	uint64_t received;    /* by a READ, without a gap */
	unsigned int round;   /* in which it was last sent */
	bool has_first, has_last, has_length, is_duplicate;
	struct list link;
};

/* One direction's requests. */
struct sender {
	struct list open; /* in the order of their PSNs */
	unsigned int count;
	unsigned int round; /* rises whenever it goes back */
	bool has_sent, has_acked, has_stray_ack;
	uint32_t previous, highest, acked;
	uint32_t hole, hole_length; /* the PSNs last skipped, which may only have been overtaken */
	uint32_t stray_ack;	    /* the last ACK in this direction before its peer was known */
};

static struct sender *sender_of(struct messages *messages, const struct flow *flow)
{
	struct sender **sender = &messages->senders[flow->index];

	if (!*sender && (*sender = calloc(1, sizeof(**sender))))
		list_init(&(*sender)->open);
	messages->is_out_of_memory |= !*sender;
	return *sender;
}

static void end(struct messages *messages, struct sender *sender, struct transfer *transfer,
		const char *status)
{
	struct message *message = &transfer->message;

	if (!transfer->has_length)
		message->bytes =
			(uint64_t)psn_distance(message->psn, transfer->last_psn) * transfer->mtu +
			(transfer->has_last ? transfer->tail : transfer->mtu);
	message->is_partial = !transfer->has_first || !transfer->has_last;
	message->status = transfer->is_duplicate ? "duplicate" : status;
	messages->report(messages, message);
	sender->count--;
	list_remove(&transfer->link);
	free(transfer);
}

/* Reports one of the open ones as it stands. */
static void give_up(struct messages *messages, struct sender *sender, struct list *node)
{
	struct transfer *transfer = container_of(node, struct transfer, link);

	end(messages, sender, transfer,
	    transfer->received || !transfer->has_last ? "incomplete" : "unanswered");
}

/* The last one that begins at or before the PSN. */
static struct transfer *find(struct sender *sender, uint32_t psn)
{
	for (struct list *node = sender->open.prev; node != &sender->open; node = node->prev) {
		struct transfer *transfer = container_of(node, struct transfer, link);

		if (psn_offset(transfer->message.psn, psn) >= 0)
			return transfer;
	}
	return NULL;
}

/* Whether the PSN can be one of its own. Without the path MTU, this errs towards yes. */
static bool may_span(const struct transfer *transfer, uint32_t psn)
{
	uint32_t offset = psn_distance(transfer->message.psn, psn);

	if (transfer->has_last && transfer->operation != OPERATION_READ)
		return psn_offset(transfer->last_psn, psn) <= 0;
	return !transfer->has_length ||
	       offset < message_packets((uint32_t)transfer->message.bytes,
					transfer->mtu ? transfer->mtu : SMALLEST_MTU);
}

static bool continues(const struct transfer *transfer, const struct packet *packet)
{
	if (transfer->operation != packet_operation(packet) || !may_span(transfer, packet->psn))
		return false;
	if (packet->psn == transfer->message.psn)
		return true;
	if (transfer->operation == OPERATION_READ)
		return packet->dma_length < transfer->message.bytes &&
		       packet->address + packet->dma_length == transfer->end_address &&
		       transfer->received >= transfer->message.bytes - packet->dma_length;
	return !packet_has(packet, IS_FIRST);
}

/* One whose first packets were missed, and which this packet comes before. */
static struct transfer *headless_after(struct sender *sender, struct list *place,
				       const struct packet *packet)
{
	struct transfer *next = container_of(place, struct transfer, link);

	if (place == &sender->open || next->has_first || packet_has(packet, IS_LAST) ||
	    next->operation != packet_operation(packet))
		return NULL;
	next->message.psn = packet->psn;
	return next;
}

static struct transfer *transfer_of(struct sender *sender, const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;
	struct transfer *transfer = find(sender, packet->psn);
	struct list *place = transfer ? transfer->link.next : sender->open.next;

	if (transfer && continues(transfer, packet))
		return transfer;
	transfer = headless_after(sender, place, packet);
	if (transfer || !(transfer = malloc(sizeof(*transfer))))
		return transfer;
	*transfer = (struct transfer){ message_begin(frame), packet_operation(packet), packet->psn,
				       .round = sender->round };
	list_append(place, &transfer->link);
	sender->count++;
	return transfer;
}

/* Returns whether the PSN was sent before. */
static bool note_psn(struct sender *sender, uint32_t psn)
{
	int32_t step = sender->has_sent ? psn_offset(sender->highest, psn) : 1;
	bool is_repeat = step <= 0 && psn_distance(sender->hole, psn) >= sender->hole_length;

	if (step > 1) {
		sender->hole = psn_add(sender->highest, 1);
		sender->hole_length = (uint32_t)step - 1;
	} else if (psn == sender->hole && sender->hole_length) {
		sender->hole = psn_add(psn, 1);
		sender->hole_length--;
	}
	if (step > 0)
		sender->highest = psn;
	sender->round += is_repeat && psn_offset(sender->previous, psn) <= 0;
	sender->previous = psn;
	sender->has_sent = true;
	return is_repeat;
}

static void take_request(struct transfer *transfer, const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;

	message_count(&transfer->message, frame);
	if (packet_has(packet, HAS_RETH | HAS_ATOMIC_ETH) && !transfer->has_length) {
		transfer->has_length = true;
		transfer->message.bytes =
			packet_has(packet, HAS_RETH) ? packet->dma_length : ATOMIC_LENGTH;
		transfer->end_address = packet->address + packet->dma_length;
	}
	transfer->has_first |= packet_has(packet, IS_FIRST);
	transfer->has_last |= packet_has(packet, IS_LAST);
	*(packet_has(packet, IS_LAST) ? &transfer->tail : &transfer->mtu) = packet->payload_length;
	if (transfer->operation != OPERATION_READ &&
	    psn_offset(transfer->last_psn, packet->psn) > 0)
		transfer->last_psn = packet->psn;
}

/* The others need a response of their own. */
static bool ends_with_ack(const struct transfer *transfer)
{
	return transfer->operation == OPERATION_SEND || transfer->operation == OPERATION_WRITE;
}

static void end_unreliable(struct messages *messages, struct sender *sender,
			   struct transfer *transfer, const struct rdma_frame *frame)
{
	struct message *message = &transfer->message;

	/* With no retries, what a packet does not continue will never be finished. */
	list_for_each_safe(node, &sender->open)
		if (container_of(node, struct transfer, link) != transfer)
			give_up(messages, sender, node);
	if (transfer->has_last)
		end(messages, sender, transfer,
		    transfer->has_first &&
				    message->packets > psn_distance(message->psn, frame->packet.psn)
			    ? "sent"
			    : "incomplete");
}

static void add_request(struct messages *messages, struct sender *sender,
			const struct rdma_frame *frame)
{
	uint32_t psn = frame->packet.psn;
	bool is_repeat = note_psn(sender, psn);
	bool is_acked = sender->has_acked && psn_offset(sender->acked, psn) <= 0;
	struct transfer *transfer = transfer_of(sender, frame);

	if (!transfer) {
		messages->is_out_of_memory = true;
		return;
	}
	if (!transfer->message.packets)
		transfer->is_duplicate = is_repeat && is_acked;
	else if (is_repeat || transfer->operation == OPERATION_READ)
		transfer->message.retries +=
			transfer->round != sender->round || transfer->operation == OPERATION_READ;
	if (is_repeat)
		transfer->round = sender->round;
	take_request(transfer, frame);
	if (opcode_service(frame->packet.opcode) == SERVICE_UC)
		end_unreliable(messages, sender, transfer, frame);
	else if (is_acked && transfer->has_last && ends_with_ack(transfer))
		end(messages, sender, transfer, "ok"); /* its ACK was recorded first */
	else if (sender->count > MAX_OPEN_MESSAGES)
		give_up(messages, sender, sender->open.next);
}

/* `frame` is NULL if it is no longer known when the ACK came. */
static void acknowledge(struct messages *messages, struct sender *sender, uint32_t psn,
			const struct rdma_frame *frame)
{
	if (!sender->has_acked || psn_offset(sender->acked, psn) > 0)
		sender->acked = psn;
	sender->has_acked = true;
	list_for_each_safe(node, &sender->open) {
		struct transfer *transfer = container_of(node, struct transfer, link);
		bool is_followed =
			node->next != &sender->open &&
			psn_offset(container_of(node->next, struct transfer, link)->message.psn,
				   psn) >= 0;

		if (psn_offset(transfer->last_psn, psn) < 0)
			break;
		if (!ends_with_ack(transfer) || !(transfer->has_last || is_followed))
			continue;
		if (frame)
			message_answer(&transfer->message, frame);
		end(messages, sender, transfer, "ok");
	}
}

/* Returns whether the READ now has all its data. */
static bool take_read_response(struct sender *sender, struct transfer *transfer,
			       const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;

	message_count(&transfer->message, frame);
	if (psn_offset(sender->highest, packet->psn) > 0)
		sender->highest = packet->psn;
	if (packet->psn != psn_add(transfer->last_psn, transfer->received != 0))
		return false;
	transfer->last_psn = packet->psn;
	transfer->received += packet->payload_length;
	return transfer->received >= transfer->message.bytes;
}

/* Returns the status if the response ends the transfer. */
static const char *take_response(struct sender *sender, struct transfer *transfer,
				 const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;

	if (aeth_kind(packet) == AETH_NAK && aeth_code(packet) != NAK_PSN_SEQUENCE)
		return nak_name(aeth_code(packet));
	if (ends_with_ack(transfer) || packet_operation(packet) == OPERATION_ACK)
		return NULL;
	if (transfer->operation == OPERATION_READ && !take_read_response(sender, transfer, frame))
		return NULL;
	return "ok";
}

static void add_response(struct messages *messages, struct sender *sender,
			 const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;
	bool is_nak = aeth_kind(packet) != AETH_ACK;
	struct transfer *transfer;
	const char *status;

	acknowledge(messages, sender, psn_add(packet->psn, is_nak ? PSN_MASK : 0), frame);
	if (is_nak)
		sender->hole_length = 0;
	transfer = find(sender, packet->psn);
	if (!transfer || !may_span(transfer, packet->psn))
		return;
	status = take_response(sender, transfer, frame);
	if (!status)
		return;
	message_answer(&transfer->message, frame);
	end(messages, sender, transfer, status);
}

void transfers_add(struct messages *messages, const struct rdma_frame *frame,
		   const struct flow *flow)
{
	const struct packet *packet = &frame->packet;
	struct sender *own = sender_of(messages, flow), *peer;

	if (!own)
		return;
	if (!packet_has(packet, IS_RESPONSE)) {
		add_request(messages, own, frame);
	} else if (!flow->peer && aeth_kind(packet) == AETH_ACK) {
		own->has_stray_ack = true;
		own->stray_ack = packet->psn;
	} else if (flow->peer && (peer = sender_of(messages, flow->peer))) {
		if (own->has_stray_ack)
			acknowledge(messages, peer, own->stray_ack, NULL);
		own->has_stray_ack = false;
		add_response(messages, peer, frame);
	}
}

void transfers_finish(struct messages *messages)
{
	for (unsigned int i = 0; i < MAX_FLOWS; i++) {
		struct sender *sender = messages->senders[i];

		if (!sender)
			continue;
		list_for_each_safe(node, &sender->open)
			give_up(messages, sender, node);
		free(sender);
	}
}

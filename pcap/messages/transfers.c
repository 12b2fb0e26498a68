/* The operations of RC, XRC and UC connections. */
#include <stdlib.h>

#include "pcap/messages/internal.h"

enum {
	ATOMIC_LENGTH = 8,
};

struct transfer {
	struct message message;
	enum operation operation;
	uint32_t last_psn;    /* so far; a READ's is that of its responses without a gap */
	uint32_t full, tail;  /* the payloads of its other packets and of its last */
	uint64_t end_address; /* what a resumed READ has in common with the first try */
	uint64_t received;    /* by a READ, without a gap */
	unsigned int round;   /* in which it was last sent */
	bool has_first, has_last, has_length, is_duplicate;
	bool is_vague; /* the snap length hides where it ends */
	struct list link;
};

/* One direction's requests. */
struct sender {
	struct list open; /* in the order of their PSNs */
	unsigned int count;
	const struct flow *flow;
	struct loss unplaced; /* whose operation has not shown yet, unless its frame is 0 */
};

static struct sender *sender_of(struct messages *messages, const struct flow *flow)
{
	struct sender **sender = &messages->senders[flow->index];

	if (!*sender && (*sender = calloc(1, sizeof(**sender)))) {
		list_init(&(*sender)->open);
		(*sender)->flow = flow;
	}
	messages->is_out_of_memory |= !*sender;
	return *sender;
}

static void end(struct messages *messages, struct sender *sender, struct transfer *transfer,
		const char *status)
{
	struct message *message = &transfer->message;

	if (!transfer->has_length && transfer->operation == OPERATION_READ)
		message->bytes = transfer->received;
	else if (!transfer->has_length)
		message->bytes =
			(uint64_t)psn_distance(message->psn, transfer->last_psn) * transfer->full +
			(transfer->has_last ? transfer->tail : transfer->full);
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

	if (transfer->is_vague)
		end(messages, sender, transfer, "cut-short");
	else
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
					transfer->full ? transfer->full : SMALLEST_MTU);
}

static bool continues(const struct transfer *transfer, const struct packet *packet, bool is_repeat)
{
	if (transfer->operation != packet_operation(packet) || !may_span(transfer, packet->psn))
		return false;
	if (packet->psn == transfer->message.psn)
		return true;
	if (transfer->operation == OPERATION_READ && !transfer->has_length)
		return is_repeat && transfer->received &&
		       psn_offset(transfer->last_psn, packet->psn) <= 1;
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

static struct transfer *transfer_of(struct messages *messages, struct sender *sender,
				    const struct rdma_frame *frame, bool is_repeat)
{
	const struct packet *packet = &frame->packet;
	struct transfer *transfer = find(sender, packet->psn);
	struct list *place = transfer ? transfer->link.next : sender->open.next;

	if (transfer && continues(transfer, packet, is_repeat))
		return transfer;
	transfer = headless_after(sender, place, packet);
	if (transfer || !(transfer = malloc(sizeof(*transfer))))
		return transfer;
	*transfer = (struct transfer){ message_begin(messages, frame), packet_operation(packet),
				       packet->psn, .round = sender->flow->sequence.rounds };
	list_append(place, &transfer->link);
	sender->count++;
	return transfer;
}

static void take_request(struct transfer *transfer, const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;

	message_count(&transfer->message, frame);
	transfer->is_vague |= frame_may_be_cut_run(frame);
	if (!transfer->has_length &&
	    (packet_has(packet, HAS_ATOMIC_ETH) ||
	     (packet_has(packet, HAS_RETH) && frame->form == FORM_DECODED))) {
		transfer->has_length = true;
		transfer->message.bytes =
			packet_has(packet, HAS_RETH) ? packet->dma_length : ATOMIC_LENGTH;
		transfer->end_address = packet->address + packet->dma_length;
	}
	transfer->has_first |= packet_has(packet, IS_FIRST);
	transfer->has_last |= packet_has(packet, IS_LAST);
	*(packet_has(packet, IS_LAST) ? &transfer->tail : &transfer->full) = packet->payload_length;
	if (transfer->operation != OPERATION_READ &&
	    psn_offset(transfer->last_psn, packet->psn) > 0)
		transfer->last_psn = packet->psn;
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

static void count_loss(struct message *message, const struct loss *loss)
{
	if (message->losses < NAMED_LOSSES)
		message->lost[message->losses] = *loss;
	message->losses++;
}

static void take_trouble(struct sender *sender, struct transfer *transfer,
			 const struct rdma_frame *frame, const struct sighting *seen)
{
	struct message *message = &transfer->message;
	int32_t lead = psn_offset(sender->unplaced.psn, frame->packet.psn);

	if (seen->repeats_frame && !message->retry_frame) {
		message->retry_frame = frame->number;
		message->repeats_frame = seen->repeats_frame;
		message->repeats_after = seen->repeats_after;
	}
	/* A lost packet that never shows is this operation's only if that lacks its beginning. */
	if (!sender->unplaced.frame || lead < 0 || (lead && seen->order != ORDER_AFTER_GAP))
		return;
	if (!lead || !packet_has(&frame->packet, IS_FIRST))
		count_loss(message, &sender->unplaced);
	sender->unplaced.frame = 0;
}

static void add_request(struct messages *messages, struct sender *sender,
			const struct rdma_frame *frame, const struct sighting *seen)
{
	bool is_repeat = seen->is_retransmission, is_acked = seen->is_acked;
	uint32_t round = sender->flow->sequence.rounds;
	struct transfer *transfer;

	if (seen->is_restart)
		list_for_each_safe(node, &sender->open)
			give_up(messages, sender, node);
	transfer = transfer_of(messages, sender, frame, is_repeat);
	if (!transfer) {
		messages->is_out_of_memory = true;
		return;
	}
	messages->current = transfer->message.id;
	take_trouble(sender, transfer, frame, seen);
	if (!transfer->message.packets)
		transfer->is_duplicate = is_repeat && is_acked;
	else if (is_repeat || transfer->operation == OPERATION_READ)
		transfer->message.retries +=
			transfer->round != round || transfer->operation == OPERATION_READ;
	if (is_repeat)
		transfer->round = round;
	take_request(transfer, frame);
	if (opcode_service(frame->packet.opcode) == SERVICE_UC)
		end_unreliable(messages, sender, transfer, frame);
	else if (is_acked && transfer->has_last && !operation_is_fetch(transfer->operation))
		end(messages, sender, transfer, "ok"); /* its ACK was recorded first */
	else if (sender->count > MAX_OPEN_MESSAGES)
		give_up(messages, sender, sender->open.next);
}

/* `frame` is NULL if it is no longer known when the ACK came. */
static void acknowledge(struct messages *messages, struct sender *sender, uint32_t psn,
			const struct rdma_frame *frame)
{
	list_for_each_safe(node, &sender->open) {
		struct transfer *transfer = container_of(node, struct transfer, link);
		bool is_followed =
			node->next != &sender->open &&
			psn_offset(container_of(node->next, struct transfer, link)->message.psn,
				   psn) >= 0;

		if (psn_offset(transfer->last_psn, psn) < 0)
			break;
		if (operation_is_fetch(transfer->operation) ||
		    !(transfer->has_last || is_followed ||
		      (transfer->is_vague &&
		       psn_offset(wire_psn(sender->flow->sequence.next_psn - 1), psn) >= 0 &&
		       node->next == &sender->open)))
			continue;
		if (frame) {
			messages->current = transfer->message.id;
			message_answer(&transfer->message, frame);
		}
		end(messages, sender, transfer, "ok");
	}
}

/* Returns whether the READ now has all its data. */
static bool take_read_response(struct transfer *transfer, const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;

	message_count(&transfer->message, frame);
	transfer->is_vague |= frame_may_be_cut_run(frame);
	if (packet->psn != psn_add(transfer->last_psn, transfer->received != 0))
		return false;
	transfer->last_psn = packet->psn;
	transfer->received += packet->payload_length;
	return transfer->has_length ? transfer->received >= transfer->message.bytes
				    : packet_has(packet, IS_LAST);
}

/* Returns the status if the response ends the transfer. */
static const char *take_response(struct transfer *transfer, const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;

	if (aeth_kind(packet) == AETH_NAK && aeth_code(packet) != NAK_PSN_SEQUENCE)
		return nak_name(aeth_code(packet));
	if (!operation_is_fetch(transfer->operation) || packet_operation(packet) == OPERATION_ACK)
		return NULL;
	if (transfer->operation == OPERATION_READ && !take_read_response(transfer, frame))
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
	transfer = find(sender, packet->psn);
	if (!transfer || !may_span(transfer, packet->psn))
		return;
	messages->current = transfer->message.id;
	status = take_response(transfer, frame);
	if (!status)
		return;
	message_answer(&transfer->message, frame);
	end(messages, sender, transfer, status);
}

void transfers_add(struct messages *messages, const struct rdma_frame *frame,
		   const struct sighting *seen)
{
	struct sender *sender = sender_of(messages, seen->requests);

	if (!sender)
		return;
	if (!packet_has(&frame->packet, IS_RESPONSE)) {
		add_request(messages, sender, frame, seen);
		return;
	}
	if (seen->stray.frame)
		acknowledge(messages, sender, seen->stray.psn, NULL);
	if (seen->order != ORDER_FAR)
		add_response(messages, sender, frame);
}

void messages_add_loss(struct messages *messages, const struct loss *loss)
{
	struct sender *sender = sender_of(messages, loss->requests);
	struct transfer *transfer = sender ? find(sender, loss->psn) : NULL;

	if (transfer && may_span(transfer, loss->psn))
		count_loss(&transfer->message, loss);
	else if (sender)
		sender->unplaced = *loss;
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

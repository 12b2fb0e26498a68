/* Datagrams and the CM's handshakes. Connections are transfers.c's. */
#include <stdlib.h>

#include "pcap/messages/internal.h"

struct handshake {
	struct message message;
	uint64_t transaction;
	enum cm_kind opener;
	unsigned int seen; /* a bit for each kind */
	struct list link;
};

static const struct {
	enum cm_kind opener;
	const char *operation;
	const char *status; /* if it ends the handshake */
} steps[] = {
	[CM_REQ] = { CM_REQ, "CONNECT" },
	[CM_MRA] = { CM_REQ, "CONNECT" },
	[CM_REP] = { CM_REQ, "CONNECT" },
	[CM_REJ] = { CM_REQ, "CONNECT", "rejected" },
	[CM_RTU] = { CM_REQ, "CONNECT", "ok" },
	[CM_DREQ] = { CM_DREQ, "DISCONNECT" },
	[CM_DREP] = { CM_DREQ, "DISCONNECT", "ok" },
	[CM_SIDR_REQ] = { CM_SIDR_REQ, "RESOLVE" },
	[CM_SIDR_REP] = { CM_SIDR_REQ, "RESOLVE", "ok" },
};

const char *nak_name(uint8_t code)
{
	static const char *const names[] = {
		[NAK_PSN_SEQUENCE] = "psn-sequence",
		[NAK_INVALID_REQUEST] = "invalid-request",
		[NAK_REMOTE_ACCESS] = "remote-access",
		[NAK_REMOTE_OPERATION] = "remote-operation",
		[NAK_INVALID_RD_REQUEST] = "invalid-rd-request",
	};

	return code < ARRAY_SIZE(names) ? names[code] : "reserved-nak";
}

struct message message_begin(struct messages *messages, const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;

	return (struct message){ .id = ++messages->begun,
				 .service = service_name(opcode_service(packet->opcode)),
				 .operation = operation_name(packet_operation(packet)),
				 .carrier = frame->carrier,
				 .source = frame->envelope.source,
				 .destination = frame->envelope.destination,
				 .dest_qp = packet->dest_qp,
				 .psn = packet->psn,
				 .first_frame = frame->number,
				 .time = frame->time,
				 .latency = NEVER };
}

void message_count(struct message *message, const struct rdma_frame *frame)
{
	message->packets++;
	message->last_frame = frame->number;
	message->is_cut |= !rdma_frame_is_whole(frame);
	if (frame->form == FORM_DECODED && packet_has(&frame->packet, HAS_IMMEDIATE)) {
		message->has_immediate = true;
		message->immediate = frame->packet.immediate;
	}
}

void message_answer(struct message *message, const struct rdma_frame *frame)
{
	message->last_frame = frame->number;
	if (frame->time >= message->time)
		message->latency = frame->time - message->time;
}

static void end_handshake(struct messages *messages, struct handshake *handshake,
			  const char *status)
{
	handshake->message.status = status;
	messages->report(messages, &handshake->message);
	messages->handshake_count--;
	list_remove(&handshake->link);
	free(handshake);
}

static void give_up_oldest(struct messages *messages)
{
	struct handshake *oldest =
		container_of(list_pop(&messages->handshakes), struct handshake, link);

	end_handshake(messages, oldest,
		      oldest->seen & BIT(CM_REP - CM_REQ) ? "incomplete" : "unanswered");
}

static bool belongs(const struct handshake *handshake, const struct rdma_frame *frame)
{
	const struct in6_addr *from = &frame->envelope.source, *to = &frame->envelope.destination;
	const struct message *message = &handshake->message;

	if (handshake->transaction != frame->cm.transaction ||
	    handshake->opener != steps[frame->cm.kind].opener)
		return false;
	if (address_equal(&message->source, from) && address_equal(&message->destination, to))
		return true;
	return frame->cm.kind != handshake->opener && address_equal(&message->source, to) &&
	       address_equal(&message->destination, from);
}

static struct handshake *handshake_of(struct messages *messages, const struct rdma_frame *frame)
{
	struct handshake *handshake;

	list_for_each(node, &messages->handshakes)
		if (belongs(container_of(node, struct handshake, link), frame))
			return container_of(node, struct handshake, link);
	if (messages->handshake_count == MAX_OPEN_MESSAGES)
		give_up_oldest(messages);
	handshake = malloc(sizeof(*handshake));
	if (!handshake)
		return NULL;
	*handshake = (struct handshake){ message_begin(messages, frame), frame->cm.transaction,
					 steps[frame->cm.kind].opener };
	handshake->message.service = "CM";
	handshake->message.operation = steps[frame->cm.kind].operation;
	handshake->message.is_partial = frame->cm.kind != handshake->opener;
	list_append(&messages->handshakes, &handshake->link);
	messages->handshake_count++;
	return handshake;
}

static void add_cm(struct messages *messages, const struct rdma_frame *frame)
{
	struct handshake *handshake = handshake_of(messages, frame);
	const struct cm_message *cm = &frame->cm;

	if (!handshake) {
		messages->is_out_of_memory = true;
		return;
	}
	messages->current = handshake->message.id;
	message_count(&handshake->message, frame);
	handshake->message.retries +=
		cm->kind != CM_MRA && handshake->seen & BIT(cm->kind - CM_REQ);
	handshake->seen |= BIT(cm->kind - CM_REQ);
	if (!steps[cm->kind].status)
		return;
	if (!handshake->message.is_partial)
		message_answer(&handshake->message, frame);
	end_handshake(messages, handshake, cm->status ? "rejected" : steps[cm->kind].status);
}

static void add_datagram(struct messages *messages, const struct rdma_frame *frame)
{
	struct message message = message_begin(messages, frame);

	messages->current = message.id;
	message_count(&message, frame);
	if (frame->packet.opcode != OPCODE_CNP)
		message.bytes = frame->packet.payload_length;
	message.status = "sent";
	messages->report(messages, &message);
}

/* A management datagram that the snap length has cut. */
static void add_cut_mad(struct messages *messages, const struct rdma_frame *frame, enum cut_mad cut,
			const struct cm_message *head)
{
	struct message message;

	if (cut == CUT_MAD_KNOWN) {
		struct rdma_frame known = *frame;

		known.cm = *head;
		add_cm(messages, &known);
		return;
	}
	message = message_begin(messages, frame);
	messages->current = message.id;
	message_count(&message, frame);
	message.service = cut == CUT_MAD_CM ? "CM" : "MAD";
	message.operation = "UNKNOWN";
	message.status = "cut-short";
	messages->report(messages, &message);
}

bool messages_init(struct messages *messages,
		   void (*report)(struct messages *, const struct message *))
{
	*messages = (struct messages){ report, calloc(MAX_FLOWS, sizeof(struct sender *)) };
	list_init(&messages->handshakes);
	return messages->senders;
}

uint64_t messages_add(struct messages *messages, const struct rdma_frame *frame,
		      const struct sighting *seen)
{
	enum service service = opcode_service(frame->packet.opcode);
	struct cm_message head;
	enum cut_mad cut = frame_cut_mad(frame, &head);

	messages->current = 0;
	if (!frame_has_opcode(frame))
		return 0;
	if (frame->is_cm)
		add_cm(messages, frame);
	else if (cut != CUT_MAD_NONE)
		add_cut_mad(messages, frame, cut, &head);
	else if (service == SERVICE_UD || service == SERVICE_CNP)
		add_datagram(messages, frame);
	else if (seen->requests)
		transfers_add(messages, frame, seen);
	return messages->current;
}

void messages_finish(struct messages *messages)
{
	if (messages->senders)
		transfers_finish(messages);
	while (messages->handshake_count)
		give_up_oldest(messages);
	free(messages->senders);
}

#include "provider/verbs/inspect/trace.h"

#include <unistd.h>

#include "provider/text/names.h"
#include "provider/verbs/call.h"
#include "provider/verbs/device.h"
#include "transport/base/address.h"

int trace_start(struct device *device, const char *path, bool json)
{
	bool is_file = strcmp(path, TRACE_TO_STDERR) != 0;
	int fd = is_file ? trace_file_open(path) : STDERR_FILENO;

	if (fd < 0)
		return fd;
	trace_stop(device);
	device->tracer = (struct tracer){ true, json, fd, device->observer.wanted };
	device->observer.wanted = BIT(EVENT_KINDS) - 1;
	return 0;
}

void trace_stop(struct device *device)
{
	struct tracer *tracer = &device->tracer;

	if (!tracer->is_on)
		return;
	if (tracer->fd != STDERR_FILENO)
		descriptor_close(tracer->fd);
	device->observer.wanted = tracer->wanted_by_others;
	tracer->is_on = false;
}

void trace_begin(const struct device *device, struct record *record, const char *event)
{
	record_begin_event(record, device->tracer.json, getpid(), event);
}

void trace_write(struct device *device, struct record *record)
{
	struct tracer *tracer = &device->tracer;

	if (tracer->lost_lines)
		record_number(record, "lines_lost", tracer->lost_lines);
	tracer->lost_lines = record_write(record, tracer->fd) ? 0 : tracer->lost_lines + 1;
}

static void add_request(struct record *record, uint64_t wr_id, int opcode)
{
	record_number(record, "wr_id", wr_id);
	record_symbol(record, "opcode", wr_opcode_name((uint64_t)opcode));
}

static void add_acknowledgement(struct record *record, const struct packet *packet)
{
	static const char *const naks[] = { [NAK_PSN_SEQUENCE] = "NAK_PSN_SEQUENCE",
					    [NAK_INVALID_REQUEST] = "NAK_INVALID_REQUEST",
					    [NAK_REMOTE_ACCESS] = "NAK_REMOTE_ACCESS",
					    [NAK_REMOTE_OPERATION] = "NAK_REMOTE_OPERATION" };
	const char *name = "RESERVED";

	if (aeth_kind(packet) == AETH_ACK)
		name = "ACK";
	else if (aeth_kind(packet) == AETH_RNR_NAK)
		name = "RNR_NAK";
	else if (aeth_kind(packet) == AETH_NAK && aeth_code(packet) < ARRAY_SIZE(naks))
		name = naks[aeth_code(packet)];
	record_text(record, "syndrome", name);
	record_number(record, "msn", packet->msn);
}

static void add_packet(struct record *record, const struct packet *packet, bool is_whole)
{
	record_text(record, "packet",
		    opcode_is_known(packet->opcode) ? opcode_table[packet->opcode].name
						    : "UNKNOWN");
	record_number(record, "psn", packet->psn);
	record_qpn(record, "dest_qp", packet->dest_qp);
	if (!is_whole)
		return;
	if (packet_has(packet, HAS_PAYLOAD))
		record_number(record, "payload", packet->payload_length);
	if (packet_has(packet, HAS_DETH))
		record_qpn(record, "src_qp", packet->source_qp);
	if (packet_has(packet, HAS_RETH | HAS_ATOMIC_ETH)) {
		record_hex(record, "remote_addr", packet->address);
		record_hex(record, "rkey", packet->rkey);
	}
	if (packet_has(packet, HAS_RETH))
		record_number(record, "dma_length", packet->dma_length);
	if (packet_has(packet, HAS_IMMEDIATE))
		record_hex(record, "immediate", packet->immediate);
	if (packet_has(packet, HAS_AETH))
		add_acknowledgement(record, packet);
}

static const struct work_request *request_with_psn(const struct qp *qp, uint32_t psn)
{
	for (uint32_t number = qp->sq.completed; number != qp->sq.posted; number++) {
		const struct work_request *request = send_queue_at(&qp->sq, number);

		if (((psn - request->first_psn) & PSN_MASK) < request->packets)
			return request;
	}
	return NULL;
}

/* The receive that an arriving packet is about to fill, as far as is known. */
static const struct receive *receive_for(const struct qp *qp, const struct packet *packet)
{
	const struct receive_queue *queue = qp->srq ? &qp->srq->rq : &qp->rq;

	if ((packet_operation(packet) != OPERATION_SEND && !packet_has(packet, HAS_IMMEDIATE)) ||
	    (qp_is_reliable(qp) && packet->psn != qp->responder.expected_psn))
		return NULL;
	if (qp->responder.holds_receive)
		return &qp->responder.receive;
	return receive_queue_count(queue) ? receive_queue_next(queue) : NULL;
}

static void describe_post(struct record *record, const struct qp *qp, const struct event *event)
{
	const struct work_request *request;

	add_request(record, event->wr_id, event->opcode);
	record_number(record, "length", event->length);
	if (!qp || event->kind != EVENT_POSTED_SEND)
		return;
	request = send_queue_at(&qp->sq, qp->sq.posted - 1);
	record_flag(record, "signaled", request->flags & IBV_SEND_SIGNALED);
	if (request->flags & IBV_SEND_FENCE)
		record_flag(record, "fence", true);
}

static void describe_sent(struct record *record, const struct qp *qp, const struct event *event)
{
	bool is_request = qp && !packet_has(event->packet, IS_RESPONSE);

	if (is_request)
		add_request(record, event->wr_id,
			    (int)request_opcode(qp->service == SERVICE_UD
							? send_queue_oldest(&qp->sq)
							: send_queue_at(&qp->sq, qp->sq.sending)));
	add_packet(record, event->packet, true);
	if (is_request && qp_is_reliable(qp) && qp->requester.send_psn < qp->requester.fresh_psn)
		record_flag(record, "resent", true);
}

static void describe_received(struct record *record, const struct qp *qp, const struct event *event)
{
	const struct packet *packet = event->packet;
	const struct work_request *request =
		qp && packet_has(packet, IS_RESPONSE) ? request_with_psn(qp, packet->psn) : NULL;
	const struct receive *receive = qp ? receive_for(qp, packet) : NULL;

	if (request)
		add_request(record, request->wr_id, (int)request_opcode(request));
	else if (receive)
		add_request(record, receive->wr_id, OPCODE_RECEIVE);
	add_packet(record, packet, true);
}

static void describe_end(struct record *record, const struct qp *qp, const struct event *event)
{
	if (event->fault.cause == CAUSE_CQ_OVERRUN) {
		record_number(record, "wr_id", event->wr_id);
		return;
	}
	add_request(record, event->wr_id, event->opcode);
	record_number(record, "status", (uint64_t)event->status);
	if (event->kind == EVENT_FAILED) {
		record_text(record, "error", status_name((uint64_t)event->status));
		return;
	}
	record_number(record, "byte_len", event->length);
	if (event->kind == EVENT_RETIRED)
		record_flag(record, "signaled", false);
	if (qp && qp->service == SERVICE_UD && event->opcode == OPCODE_RECEIVE)
		record_number(record, "data_offset", GRH_LENGTH);
}

static void describe_state(struct record *record, const struct qp *qp, const struct event *event)
{
	record_text(record, "from", state_name(event->fault.seen));
	record_text(record, "to", state_name(event->fault.wanted));
}

static void describe_drop(struct record *record, const struct qp *qp, const struct event *event)
{
	/* One that reached no QP may not have been decoded past its BTH. */
	if (event->packet)
		add_packet(record, event->packet, qp);
	if (!event->envelope)
		return;
	record_text(record, "source", address_text(&event->envelope->source).text);
	record_text(record, "destination", address_text(&event->envelope->destination).text);
}

static void describe_wait(struct record *record, const struct qp *qp, const struct event *event)
{
	add_request(record, event->wr_id, event->opcode);
	if (qp)
		record_number(record, "psn", qp->requester.unacked_psn & PSN_MASK);
}

static void describe_refusal(struct record *record, const struct qp *qp, const struct event *event)
{
	if (current_call.verb)
		record_text(record, "verb", current_call.verb);
	if (current_call.has_request)
		record_number(record, "wr_id", current_call.wr_id);
	record_number(record, "errno", (uint64_t)event->status);
}

static void add_fault(struct record *record, const struct fault *fault)
{
	record_text(record, "cause", cause_name(fault->cause));
	if (fault->field)
		record_text(record, "field", fault->field);
	if (fault->seen || fault->wanted) {
		record_number(record, "seen", fault->seen);
		record_number(record, "wanted", fault->wanted);
	}
}

static const struct {
	const char *name;
	void (*describe)(struct record *record, const struct qp *qp, const struct event *event);
} kinds[EVENT_KINDS] = {
	[EVENT_POSTED_SEND] = { "post_send", describe_post },
	[EVENT_POSTED_RECEIVE] = { "post_recv", describe_post },
	[EVENT_SENT] = { "tx", describe_sent },
	[EVENT_RECEIVED] = { "rx", describe_received },
	[EVENT_COMPLETED] = { "complete", describe_end },
	[EVENT_RETIRED] = { "complete", describe_end },
	[EVENT_STATE_CHANGED] = { "qp_state", describe_state },
	[EVENT_DROPPED] = { "drop", describe_drop },
	[EVENT_RETRIED] = { "retry", describe_wait },
	[EVENT_STALLED] = { "stall", describe_wait },
	[EVENT_REJECTED] = { "reject", describe_drop },
	[EVENT_FAILED] = { "complete", describe_end },
	[EVENT_REFUSED] = { "refuse", describe_refusal },
};

void trace_event(struct device *device, const struct event *event)
{
	struct record record;

	if (!kinds[event->kind].name)
		return;
	trace_begin(device, &record,
		    event->kind == EVENT_FAILED && event->fault.cause == CAUSE_CQ_OVERRUN
			    ? "overrun"
			    : kinds[event->kind].name);
	if (event->qpn)
		record_qpn(&record, "qp", event->qpn);
	kinds[event->kind].describe(&record, qp_find(&device->engine, event->qpn), event);
	if (event->fault.cause)
		add_fault(&record, &event->fault);
	trace_write(device, &record);
}

/* --trace and `uroce trace`: a line for each event of a NIC's engine and link. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "provider/nic/call.h"
#include "provider/nic/instrument.h"
#include "provider/text/names.h"
#include "provider/text/record_format.h"
#include "transport/base/address.h"

struct tracer {
	struct instrument instrument;
	int fd; /* negative while it is off */
	bool json;
	uint64_t lost_lines; /* since the last that was printed */
};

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

static void add_answered_request(struct record *record, const struct qp_view *qp, uint32_t psn)
{
	for (uint32_t number = qp->completed; number != qp->posted; number++) {
		struct request_view request = request_view(qp, number);

		if (((psn - request.first_psn) & PSN_MASK) < request.packets) {
			add_request(record, request.wr_id, (int)request.opcode);
			return;
		}
	}
}

/* The receive that an arriving packet is about to fill, as far as is known. */
static void add_receive(struct record *record, const struct qp_view *qp,
			const struct packet *packet)
{
	if ((packet_operation(packet) != OPERATION_SEND && !packet_has(packet, HAS_IMMEDIATE)) ||
	    (view_is_reliable(qp) && packet->psn != qp->expected_psn))
		return;
	if (qp->holds_receive || receives_waiting(&qp->receives))
		add_request(record, qp->holds_receive ? qp->held_wr_id : qp->receives.next_wr_id,
			    OPCODE_RECEIVE);
}

static void describe_post(struct record *record, const struct qp_view *qp,
			  const struct event *event)
{
	unsigned int flags;

	add_request(record, event->wr_id, event->opcode);
	record_number(record, "length", event->length);
	if (!qp || event->kind != EVENT_POSTED_SEND)
		return;
	flags = request_view(qp, qp->posted - 1).flags;
	record_flag(record, "signaled", flags & IBV_SEND_SIGNALED);
	if (flags & IBV_SEND_FENCE)
		record_flag(record, "fence", true);
}

static void describe_sent(struct record *record, const struct qp_view *qp,
			  const struct event *event)
{
	bool is_request = qp && !packet_has(event->packet, IS_RESPONSE);

	if (is_request)
		add_request(record, event->wr_id, (int)request_view(qp, qp->sending).opcode);
	add_packet(record, event->packet, true);
	if (is_request && view_is_reliable(qp) && qp->send_psn < qp->fresh_psn)
		record_flag(record, "resent", true);
}

static void describe_received(struct record *record, const struct qp_view *qp,
			      const struct event *event)
{
	const struct packet *packet = event->packet;

	if (qp && packet_has(packet, IS_RESPONSE))
		add_answered_request(record, qp, packet->psn);
	else if (qp)
		add_receive(record, qp, packet);
	add_packet(record, packet, true);
}

static void describe_end(struct record *record, const struct qp_view *qp, const struct event *event)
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

static void describe_state(struct record *record, const struct qp_view *qp,
			   const struct event *event)
{
	record_text(record, "from", state_name(event->fault.seen));
	record_text(record, "to", state_name(event->fault.wanted));
}

static void describe_drop(struct record *record, const struct qp_view *qp,
			  const struct event *event)
{
	/* A dropped packet that reached no QP may not have been decoded past its BTH. */
	if (event->packet)
		add_packet(record, event->packet, qp);
	if (!event->envelope)
		return;
	record_text(record, "source", address_text(&event->envelope->source).text);
	record_text(record, "destination", address_text(&event->envelope->destination).text);
}

static void describe_wait(struct record *record, const struct qp_view *qp,
			  const struct event *event)
{
	add_request(record, event->wr_id, event->opcode);
	if (qp)
		record_number(record, "psn", qp->unacked_psn & PSN_MASK);
}

static void describe_refusal(struct record *record, const struct qp_view *qp,
			     const struct event *event)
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
	void (*describe)(struct record *record, const struct qp_view *qp,
			 const struct event *event);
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

static void notice(struct observer *observer, const struct event *event)
{
	struct tracer *tracer = container_of(observer, struct tracer, instrument.observer);
	const struct engine *engine = nic_engine(tracer->instrument.nic);
	const struct settings *settings = nic_settings(tracer->instrument.nic);
	bool is_overrun = event->kind == EVENT_FAILED && event->fault.cause == CAUSE_CQ_OVERRUN;
	struct record record;
	struct qp_view qp;

	record_begin(&record, is_overrun ? "overrun" : kinds[event->kind].name);
	/* A QP number is unique only within its NIC. */
	if (settings->index)
		record_text(&record, "nic", settings->name);
	if (event->qpn)
		record_qpn(&record, "qp", event->qpn);
	kinds[event->kind].describe(&record, qp_look_up(engine, event->qpn, &qp), event);
	if (event->fault.cause)
		add_fault(&record, &event->fault);
	if (tracer->lost_lines)
		record_number(&record, "lines_lost", tracer->lost_lines);
	if (record_trace(&record, getpid(), tracer->json, tracer->fd))
		tracer->lost_lines = 0;
	else
		tracer->lost_lines++;
}

static void stop(struct tracer *tracer)
{
	if (tracer->fd > STDERR_FILENO)
		descriptor_close(tracer->fd);
	tracer->fd = -1;
	instrument_want(&tracer->instrument, 0);
}

/* `path` is absolute, or TRACE_TO_STDERR. */
static int start(struct tracer *tracer, const char *path, bool json, struct complaint *complaint)
{
	int fd = strcmp(path, TRACE_TO_STDERR) != 0 ? trace_file_open(path) : STDERR_FILENO;
	unsigned int wanted = 0;

	if (fd < 0)
		return complain(complaint, fd, "cannot append to %s: %s", path, strerror(-fd));
	stop(tracer);
	tracer->fd = fd;
	tracer->json = json;
	for (unsigned int kind = 0; kind < EVENT_KINDS; kind++)
		wanted |= kinds[kind].name ? BIT(kind) : 0;
	instrument_want(&tracer->instrument, wanted);
	return 0;
}

static void obey(struct instrument *self, const struct order *order, int file, struct reply *reply)
{
	const struct trace_target *own = &nic_settings(self->nic)->trace;
	struct tracer *tracer = container_of(self, struct tracer, instrument);

	if (order->kind != ORDER_TRACE)
		return;
	if (order->scope != TRACE_ALL)
		stop(tracer);
	else if (!order->path[0] && own->path[0])
		reply->error = start(tracer, own->path, own->json, &reply->complaint);
	else
		reply->error = start(tracer, order->path[0] ? order->path : TRACE_TO_STDERR,
				     order->json, &reply->complaint);
}

static void detach(struct instrument *self)
{
	struct tracer *tracer = container_of(self, struct tracer, instrument);

	stop(tracer);
	free(tracer);
}

static int attach(struct assembly *assembly)
{
	static const struct instrument_hooks hooks = { .obey = obey, .detach = detach };
	const struct trace_target *own = &nic_settings(assembly->nic)->trace;
	struct tracer *tracer = malloc(sizeof(*tracer));

	if (!tracer)
		return -ENOMEM;
	*tracer = (struct tracer){ { &hooks, { 0, notice } }, -1 };
	nic_add_instrument(assembly->nic, &tracer->instrument);
	return own->path[0] ? start(tracer, own->path, own->json, assembly->complaint) : 0;
}

const struct instrument_type trace_instrument = { attach };

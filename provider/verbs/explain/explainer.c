#include "provider/verbs/explain/explainer.h"

#include <inttypes.h>
#include <unistd.h>

#include "provider/protocol/clock.h"
#include "provider/verbs/call.h"
#include "provider/verbs/explain/notes.h"
#include "provider/verbs/names.h"

enum {
	LISTED_FLUSHES = 8
};

static void print(const struct device *device, const char *text)
{
	struct line line = { 0 };

	line_add(&line, "uroce: %s", text);
	if (!device->settings.quiet)
		line_write(&line, STDERR_FILENO);
}

void explain(struct device *device, uint64_t signature, const struct line *line)
{
	struct explainer *explainer = &device->explainer;
	struct repeat *repeat = explainer->repeats;
	const char *end = strstr(line->text, ". ");

	while (repeat < explainer->repeats + explainer->repeat_count &&
	       repeat->signature != signature)
		repeat++;
	if (repeat < explainer->repeats + explainer->repeat_count) {
		repeat->count++;
		return;
	}
	print(device, line->text);
	if (explainer->repeat_count == REMEMBERED_REPEATS)
		return;
	*repeat = (struct repeat){ signature };
	memcpy(repeat->gist, line->text,
	       min_u64(end ? (size_t)(end - line->text) : line->length, sizeof(repeat->gist) - 1));
	explainer->repeat_count++;
}

/* Spares a flood of drops the work of wording each. */
static bool counts_as_repeat(struct explainer *explainer, uint64_t signature)
{
	for (unsigned int i = 0; i < explainer->repeat_count; i++)
		if (explainer->repeats[i].signature == signature)
			return ++explainer->repeats[i].count;
	return false;
}

void explain_repeats(struct device *device)
{
	struct explainer *explainer = &device->explainer;

	for (struct repeat *repeat = explainer->repeats;
	     repeat < explainer->repeats + explainer->repeat_count; repeat++) {
		struct line line = { 0 };

		line_add(&line, "%" PRIu64 " more like this: %s", repeat->count, repeat->gist);
		if (repeat->count && device->state != DEVICE_INHERITED)
			print(device, line.text);
		repeat->count = 0;
	}
}

static void note_death(struct device *device, uint32_t number, bool is_key)
{
	struct explainer *explainer = &device->explainer;

	explainer->deaths[explainer->death_count++ % REMEMBERED_DEATHS] =
		(struct death){ number, is_key, clock_now() };
}

void explainer_note_qp_destroyed(struct device *device, const struct qp *qp)
{
	device->explainer.is_probing = qp_state(qp) == IBV_QPS_RESET;
	note_death(device, qp_number(qp), false);
}

void explainer_note_key_destroyed(struct device *device, uint32_t key)
{
	note_death(device, key >> KEY_ID_SHIFT, true);
}

const struct death *explainer_find_death(const struct device *device, uint32_t number, bool is_key)
{
	for (int i = 0; i < REMEMBERED_DEATHS; i++) {
		const struct death *death = &device->explainer.deaths[i];

		if (death->time && death->is_key == is_key &&
		    death->number == (is_key ? number >> KEY_ID_SHIFT : number))
			return death;
	}
	return NULL;
}

/* Two failures are alike if they differ only in their QPs, requests and values. */
static uint64_t signature_of(const struct event *event)
{
	uint64_t signature = mix(mix(event->kind, event->fault.cause), (uint64_t)event->status);

	signature = mix(mix(signature, (uintptr_t)event->fault.field), (uint64_t)event->opcode);
	return event->kind == EVENT_REFUSED ? mix(signature, (uintptr_t)current_call.verb)
					    : signature;
}

static void add_request(struct line *line, const struct event *event)
{
	line_add(line, "QP 0x%06x wr_id %" PRIu64 " %s", event->qpn, event->wr_id,
		 wr_opcode_name((uint64_t)event->opcode));
}

/* Programs forget that these complete too, with wr_ids that may point at nothing by now. */
static void add_flushes(struct line *line, const struct qp *qp)
{
	const struct send_queue *queue = &qp->sq;
	uint32_t sends = queue->posted - queue->completed;
	uint32_t unsignalled = 0;

	for (uint32_t number = queue->completed; number != queue->posted; number++)
		unsignalled += !(send_queue_at(queue, number)->flags & IBV_SEND_SIGNALED);
	if (!sends)
		return;
	line_add(line, " %u more requests are flushed, %u of them unsignalled: wr_id", sends,
		 unsignalled);
	for (uint32_t i = 0; i < min_u64(sends, LISTED_FLUSHES); i++)
		line_add(line, "%s %" PRIu64, i ? "," : "",
			 send_queue_at(queue, queue->completed + i)->wr_id);
	line_add(line, sends > LISTED_FLUSHES ? " and so on." : ".");
}

static void word_refusal_from_afar(struct line *line, const struct qp *qp, uint64_t code)
{
	const struct work_request *request = send_queue_at(&qp->sq, qp->sq.completed - 1);

	line_add(line, " QP 0x%06x at %s refused it.", qp->route.dest_qp,
		 address_text(&qp->route.destination).text);
	if (code == NAK_REMOTE_ACCESS)
		line_add(line,
			 " Check that rkey 0x%x there covers %u bytes at 0x%" PRIx64
			 ", with the remote right, in that QP's PD.",
			 request->remote.rkey, request->length, request->remote.address);
	else if (code == NAK_REMOTE_OPERATION)
		line_add(line, " Check the lkey, rights and bounds of its receive.");
	else if (request->kind->operation == OPERATION_SEND)
		line_add(line,
			 " Check that its receive holds %u bytes, and that its path_mtu is %u.",
			 request->length, qp->mtu);
	else
		line_add(line,
			 " Check its qp_access_flags, that its path_mtu is %u and its "
			 "max_dest_rd_atomic at least %u, and an atomic's alignment.",
			 qp->mtu, qp->attr.max_rd_atomic);
}

/* Returns the peer's cause, if it could be had. */
static enum cause word_request_fault(struct line *line, struct device *device,
				     const struct scene *scene, const struct fault *fault)
{
	/* The causes that a responder rejects a request for. */
	const uint64_t rejections =
		(cause_bit(CAUSE_BAD_RESPONSE) - cause_bit(CAUSE_RECEIVE_TOO_SMALL)) |
		cause_bit(CAUSE_UNKNOWN_OPCODE);
	const struct qp *qp = scene->qp;
	enum cause deeper = CAUSE_NONE;

	if (fault->cause == CAUSE_PEER_REFUSED) {
		deeper = word_peers_reason(line, device, qp, rejections);
		if (!deeper)
			word_refusal_from_afar(line, qp, fault->seen);
	} else if (fault->cause == CAUSE_PEER_NOT_READY) {
		line_add(line, " It got %u RNR NAKs, with rnr_retry %u.", qp->requester.rnr_naks,
			 qp->attr.rnr_retry);
		if (!word_peers_reason(line, device, qp, cause_bit(CAUSE_NO_RECEIVE)))
			line_add(line, " QP 0x%06x at %s has no receive posted.", qp->route.dest_qp,
				 address_text(&qp->route.destination).text);
	} else if (fault->cause == CAUSE_TIMEOUT) {
		deeper = word_silence(line, device, qp);
	} else if (fault->cause == CAUSE_SEQUENCE_NAK || fault->cause == CAUSE_RESPONSE_GAP) {
		line_add(line,
			 " PSN 0x%06" PRIx64 " or its response was lost, and retry_cnt is %" PRIu64
			 ".",
			 fault->seen, fault->wanted);
	} else {
		word_fault(line, scene, fault);
	}
	return deeper;
}

static void explain_overrun(struct device *device, const struct event *event, struct line *line)
{
	const struct table *qps = &device->engine.qps;
	uint64_t users = 0, most = 0;

	for (uint32_t i = 0; i < qps->size; i++) {
		const struct qp *qp =
			qps->cells[i] ? container_of(qps->cells[i], struct qp, entry) : NULL;
		bool sends = qp && (uintptr_t)qp->send_cq == event->fault.address;
		bool receives = qp && (uintptr_t)qp->receive_cq == event->fault.address;

		users += sends || receives;
		most += (sends ? qp->attr.cap.max_send_wr : 0) +
			(receives ? (qp->srq ? &qp->srq->rq : &qp->rq)->max_wr : 0);
	}
	line_add(line,
		 "A CQ of %" PRIu64 " overran, at QP 0x%06x wr_id %" PRIu64 ". Its %" PRIu64
		 " QPs can have %" PRIu64
		 " requests outstanding. Make it that large, or poll sooner.",
		 event->fault.wanted, event->qpn, event->wr_id, users, most);
}

static void explain_failure(struct device *device, const struct scene *scene,
			    const struct event *event)
{
	enum cause deeper = CAUSE_NONE;
	struct line line = { 0 };

	if (event->fault.cause == CAUSE_FLUSHED)
		return;
	if (event->fault.cause == CAUSE_CQ_OVERRUN) {
		explain_overrun(device, event, &line);
	} else {
		add_request(&line, event);
		line_add(&line, " failed: %s (%d).", status_name((uint64_t)event->status),
			 event->status);
		deeper = word_request_fault(&line, device, scene, &event->fault);
		add_flushes(&line, scene->qp);
	}
	explain(device, mix(signature_of(event), deeper), &line);
}

static void explain_stall(struct device *device, const struct scene *scene,
			  const struct event *event)
{
	const struct qp *qp = scene->qp;
	struct line line = { 0 };
	enum cause deeper;

	add_request(&line, event);
	line_add(&line, " has waited ");
	word_duration(&line, event->fault.seen);
	if (event->fault.cause == CAUSE_PEER_NOT_READY) {
		line_add(&line,
			 qp->attr.rnr_retry == 7 ? ", and rnr_retry 7 means for ever." : ".");
	} else if (!qp->attr.timeout) {
		line_add(&line, ", and timeout 0 means for ever.");
	} else {
		line_add(&line, ", and timeout %u means ", qp->attr.timeout);
		word_duration(&line, timeout_delay(qp->attr.timeout));
		line_add(&line, " for each try.");
	}
	deeper = word_request_fault(&line, device, scene, &event->fault);
	explain(device, mix(signature_of(event), deeper), &line);
}

/* Asking for more until it fails is how programs find the limits that a device does not tell. */
static bool is_probe(const struct device *device, const struct event *event)
{
	return device->explainer.is_probing && !event->qpn && event->fault.field &&
	       !strcmp(event->fault.field, "max_inline_data");
}

static void explain_refusal(struct device *device, const struct scene *scene,
			    const struct event *event)
{
	struct line line = { 0 };

	if (is_probe(device, event) || counts_as_repeat(&device->explainer, signature_of(event)))
		return;
	line_add(&line, "%s", current_call.verb ? current_call.verb : "A verb");
	if (event->qpn)
		line_add(&line, " on QP 0x%06x", event->qpn);
	if (current_call.has_request)
		line_add(&line, " for wr_id %" PRIu64, current_call.wr_id);
	line_add(&line, " failed: %s (%d).", strerror(event->status), event->status);
	word_fault(&line, scene, &event->fault);
	explain(device, signature_of(event), &line);
}

static void explain_packet(struct device *device, const struct scene *scene,
			   const struct event *event, const char *fate)
{
	struct line line = { 0 };

	if (counts_as_repeat(&device->explainer, signature_of(event)))
		return;
	if (event->packet && event->envelope)
		line_add(&line, "%s from %s to QP 0x%06x at %s was %s.",
			 opcode_is_known(event->packet->opcode)
				 ? opcode_table[event->packet->opcode].name
				 : "A packet",
			 address_text(&event->envelope->source).text, event->packet->dest_qp,
			 address_text(&event->envelope->destination).text, fate);
	word_fault(&line, scene, &event->fault);
	explain(device, signature_of(event), &line);
}

/* A reliable sender's own failure will speak of the rest, and late packets are nobody's mistake. */
static bool is_programs_mistake(const struct device *device, const struct scene *scene,
				const struct event *event)
{
	enum service service = opcode_service(event->packet->opcode);
	enum cause cause = event->fault.cause;

	if (cause == CAUSE_DUPLICATE)
		return !scene->qp->responder.has_executed;
	if (cause == CAUSE_WRONG_SOURCE || cause == CAUSE_WRONG_DESTINATION ||
	    cause == CAUSE_WRONG_SERVICE)
		return true;
	if (service != SERVICE_UD && service != SERVICE_UC)
		return false;
	/* A member of a group need not want all that is sent to it, its own packets least of all.
	 */
	if (event->packet->dest_qp == QPN_MULTICAST &&
	    (cause == CAUSE_NO_RECEIVE || cause == CAUSE_NO_SUCH_QP))
		return false;
	if (cause == CAUSE_NO_SUCH_QP)
		return !explainer_find_death(device, event->packet->dest_qp, false);
	if (cause == CAUSE_QP_NOT_READY)
		return event->fault.seen == IBV_QPS_INIT;
	return cause == CAUSE_BAD_QKEY || cause == CAUSE_UNREACHABLE ||
	       cause == CAUSE_TOO_BIG_FOR_PATH ||
	       (cause >= CAUSE_NO_RECEIVE && cause != CAUSE_BAD_SEQUENCE);
}

static bool shows_in_a_receive(const struct scene *scene, const struct event *event)
{
	return event->status != IBV_WC_SUCCESS && scene->qp->responder.holds_receive;
}

void explain_event(struct device *device, const struct event *event)
{
	struct scene scene = { device, qp_find(&device->engine, event->qpn), event->packet,
			       event->envelope };
	bool has_packet = event->packet && event->envelope;

	if (has_packet && (event->kind == EVENT_DROPPED || event->kind == EVENT_REJECTED))
		notes_write(device, &scene, event);
	if (device->settings.quiet)
		return;
	if (event->kind == EVENT_FAILED)
		explain_failure(device, &scene, event);
	else if (event->kind == EVENT_STALLED)
		explain_stall(device, &scene, event);
	else if (event->kind == EVENT_REFUSED)
		explain_refusal(device, &scene, event);
	else if (event->kind == EVENT_REJECTED && !shows_in_a_receive(&scene, event))
		explain_packet(device, &scene, event, "refused, and that QP is now in ERR");
	else if (event->kind == EVENT_DROPPED && has_packet &&
		 is_programs_mistake(device, &scene, event))
		explain_packet(device, &scene, event, "dropped");
}

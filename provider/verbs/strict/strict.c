/* Findings, and the way from the engine's events to the checks. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "provider/ipc/ledger.h"
#include "provider/verbs/call.h"
#include "provider/verbs/strict/checks.h"
#include "provider/verbs/strict/findings.h"

#define GRH_JUNK 0xee

#define CHECK_ROW(constant, name, deed, fix) [CHECK_##constant] = { name, deed, fix },
static const struct {
	const char *name, *deed, *fix;
} checks[] = { CHECKS(CHECK_ROW) };

static struct finding *find_alike(struct strict *strict, enum check check, const struct site *site)
{
	struct finding *same_check = NULL;

	for (unsigned int i = 0; i < strict->finding_count; i++) {
		if (strict->findings[i].check != check)
			continue;
		same_check = &strict->findings[i];
		if (!memcmp(&same_check->site, site, sizeof(*site)))
			return same_check;
	}
	/* The last places are kept for checks that have yet to be heard. */
	return strict->finding_count < REMEMBERED_FINDINGS - ARRAY_SIZE(checks) ? NULL : same_check;
}

void report(struct device *device, enum check check, const struct site *site,
	    const struct line *line)
{
	struct strict *strict = device->strict;
	struct finding *alike = find_alike(strict, check, site);
	struct line whole = { 0 };

	if (strict->ledger)
		strict->ledger->findings++;
	if (alike) {
		alike->repeats++;
		return;
	}
	strict->findings[strict->finding_count++] = (struct finding){ check, *site };
	line_add(&whole, "uroce: strict: %s: %s", checks[check].name, line->text);
	findings_add(&whole, checks[check].deed, site, checks[check].fix);
}

static void report_repeats(struct strict *strict)
{
	for (unsigned int i = 0; i < strict->finding_count; i++) {
		struct finding *finding = &strict->findings[i];
		struct line line = { 0 };

		if (!finding->repeats)
			continue;
		line_add(&line, "uroce: strict: %s: %" PRIu64 " more like this.",
			 checks[finding->check].name, finding->repeats);
		findings_add(&line, checks[finding->check].deed, &finding->site, NULL);
		finding->repeats = 0;
	}
}

int strict_open(struct device *device)
{
	struct strict *strict;

	if (!device->settings.strict)
		return 0;
	strict = calloc(1, sizeof(*strict));
	if (!strict)
		return -ENOMEM;
	site_prepare();
	list_init(&strict->cqs);
	list_init(&strict->read_watches);
	/* Findings are still printed without it, as after the end of the run. */
	if (!*device->settings.ledger || ledger_open(device->settings.ledger, &strict->ledger))
		strict->ledger = NULL;
	device->strict = strict;
	device->observer.wanted |= STRICT_EVENTS;
	device->engine.config.on_access = registration_note_access;
	device->engine.config.grh_junk = GRH_JUNK;
	return 0;
}

void strict_close(struct device *device)
{
	if (device->strict && device->strict->ledger)
		ledger_close(device->strict->ledger);
	free(device->strict);
	device->strict = NULL;
}

void strict_finish(struct device *device, const struct context *context)
{
	if (!device->strict || device->state == DEVICE_INHERITED)
		return;
	queues_check_events(device, context);
	report_repeats(device->strict);
}

void strict_add_qp(struct strict_qp *qp)
{
	list_init(&qp->unread);
	list_init(&qp->read);
	qp->created = site_here();
}

void strict_add_cq(struct device *device, struct strict_cq *cq)
{
	list_append(&device->strict->cqs, &cq->link);
	cq->created = site_here();
}

/* Unwinding is slow, so it is done once for a list, and only if something needs it. */
const struct site *post_site(struct strict *strict)
{
	if (!strict->has_post_site)
		strict->post_site = site_here();
	strict->has_post_site = true;
	return &strict->post_site;
}

bool strict_reads_late(struct device *device)
{
	struct strict *strict = device->strict;
	bool has_new_watch = strict->has_new_watch;

	strict->has_new_watch = false;
	return has_new_watch;
}

static void on_posted_send(struct device *device, struct qp *qp, const struct event *event)
{
	requests_note_id(device->strict, event->wr_id);
	if (qp_state(qp) != IBV_QPS_RTS && qp_state(qp) != IBV_QPS_SQD)
		return;
	queues_note_send(device, qp);
	buffers_watch(device, qp);
}

static void on_posted_receive(struct device *device, struct qp *qp, const struct event *event)
{
	queues_note_receive(device, qp);
}

static void on_sent(struct device *device, struct qp *qp, const struct event *event)
{
	buffers_note_sent(device, qp, event->packet);
}

/* A program can see a WRITE without polling. */
static void on_received(struct device *device, struct qp *qp, const struct event *event)
{
	if (packet_operation(event->packet) == OPERATION_WRITE)
		buffers_note_reply(device, qp);
}

static void on_state_changed(struct device *device, struct qp *qp, const struct event *event)
{
	if (event->fault.wanted == IBV_QPS_RESET || event->fault.wanted >= IBV_QPS_SQE)
		buffers_forget(device, qp);
}

static void on_refused(struct device *device, struct qp *qp, const struct event *event)
{
	if (event->fault.cause == CAUSE_QUEUE_FULL && !strstr(current_call.verb, "recv"))
		queues_note_full(device, qp);
}

void strict_notice(struct device *device, const struct event *event)
{
	static void (*const handlers[EVENT_KINDS])(struct device *, struct qp *,
						   const struct event *) = {
		[EVENT_POSTED_SEND] = on_posted_send,
		[EVENT_POSTED_RECEIVE] = on_posted_receive,
		[EVENT_SENT] = on_sent,
		[EVENT_RECEIVED] = on_received,
		[EVENT_STATE_CHANGED] = on_state_changed,
		[EVENT_REFUSED] = on_refused,
	};
	struct qp *qp = handlers[event->kind] ? qp_find(&device->engine, event->qpn) : NULL;

	if (event->kind == EVENT_POSTED_RECEIVE)
		requests_note_id(device->strict, event->wr_id);
	/* An XRC target has no queues. */
	if (qp && qp->send_cq)
		handlers[event->kind](device, qp, event);
}

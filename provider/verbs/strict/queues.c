/* Queues that are too small or never drain, and events that are missed or never acknowledged. */
#include <time.h>

#include "provider/verbs/strict/checks.h"

/* How long arming waits for a completion to slip in: for any, and for a send that is under way. */
#define NAPS_FOR_ANY 10
#define NAPS_FOR_SEND 1000
#define ARMING_NAP (50 * MICROSECOND)

struct load {
	uint64_t sends, receives; /* that are yet to complete */
};

static struct verbs_cq *verbs_cq_of(const struct cq *cq)
{
	return container_of(cq->owner, struct verbs_cq, object);
}

static struct qp *qp_in_cell(const struct engine *engine, uint32_t cell)
{
	struct table_entry *entry = engine->qps.cells[cell];

	return entry ? container_of(entry, struct qp, entry) : NULL;
}

static uint32_t signalled_under_way(const struct send_queue *queue)
{
	uint32_t count = 0;

	for (uint32_t number = queue->completed; number != queue->posted; number++)
		count += !!(send_queue_at(queue, number)->flags & IBV_SEND_SIGNALED);
	return count;
}

static struct load load_of(const struct cq *cq)
{
	struct load load = { 0 };

	for (uint32_t cell = 0; cell < cq->engine->qps.size; cell++) {
		const struct qp *qp = qp_in_cell(cq->engine, cell);

		if (qp && qp->send_cq == cq)
			load.sends += signalled_under_way(&qp->sq);
		if (qp && qp->receive_cq == cq)
			load.receives += receive_queue_count(&qp->rq) + qp->responder.holds_receive;
	}
	return load;
}

/* The running count errs upwards, as when a QP is reset, so the queues have the last word. */
static void promise_completion(struct device *device, const struct qp *qp, const struct cq *cq)
{
	struct verbs_cq *verbs = verbs_cq_of(cq);
	struct strict_cq *state = &verbs->strict;

	if (++state->promised > cq->capacity && !state->is_too_small && !cq->ignores_overrun) {
		struct load load = load_of(cq);
		struct line line = { 0 };

		state->promised = load.sends + load.receives + cq->count;
		state->is_too_small = state->promised > cq->capacity;
		if (!state->is_too_small)
			return;
		line_add(&line,
			 "CQ %u has room for %u completions, but with this post to QP 0x%06x it is "
			 "owed %" PRIu64 ": %" PRIu64 " signalled sends, %" PRIu64
			 " receives and %u unpolled.",
			 verbs->verbs.handle, cq->capacity, qp_number(qp), state->promised,
			 load.sends, load.receives, cq->count);
		report(device, CHECK_CQ_TOO_SMALL, post_site(device->strict), &line);
	}
}

void queues_note_send(struct device *device, struct qp *qp)
{
	if (send_queue_at(&qp->sq, qp->sq.posted - 1)->flags & IBV_SEND_SIGNALED)
		promise_completion(device, qp, qp->send_cq);
}

/* Not before a post is refused: a program may fill its queue once, and need it no more. */
void queues_note_full(struct device *device, const struct qp *qp)
{
	const struct send_queue *queue = &qp->sq;
	struct line line = { 0 };
	struct site site;

	if (queue->room || queue->reported != sends_polled(qp) || signalled_under_way(queue) ||
	    !qp->attr.cap.max_send_wr)
		return;
	line_add(&line,
		 "The send queue of QP 0x%06x is full, %u of %u, up to wr_id %s. None is "
		 "signalled, so no slot can ever be freed.",
		 qp_number(qp), queue->posted - queue->reported, qp->attr.cap.max_send_wr,
		 wr_id_words(send_queue_at(queue, queue->posted - 1)->wr_id).text);
	site = site_here();
	report(device, CHECK_NEVER_DRAINS, &site, &line);
}

void queues_note_receive(struct device *device, struct qp *qp)
{
	promise_completion(device, qp, qp->receive_cq);
}

/* Does what a NIC does once in a while: completes work between an empty poll and the arming. */
void strict_before_arming(struct verbs_cq *cq)
{
	struct device *device = cq->object.context->device;
	unsigned int naps = 0;

	cq->strict.armed = site_here();
	while (cq->strict.was_seen_empty && !cq->cq->count && device->state == DEVICE_WORKING) {
		progress_drain(device);
		if (cq->cq->count || ++naps > NAPS_FOR_SEND ||
		    (naps > NAPS_FOR_ANY && !load_of(cq->cq).sends))
			break;
		device_unlock(device);
		nanosleep(&(struct timespec){ .tv_nsec = ARMING_NAP }, NULL);
		device_lock(device);
	}
	cq->strict.was_seen_empty = false;
}

/* The event lets the run come to its end, and fail there. */
void strict_report_sleeper(struct verbs_cq *cq, const struct line *line)
{
	struct device *device = cq->object.context->device;

	report(device, CHECK_MISSED_WAKEUP, &cq->strict.armed, line);
	cq->cq->arming = CQ_UNARMED;
	cq_signal(&device->engine, &cq->object);
}

void strict_report_blocked_destroy(struct device *device, const struct line *line)
{
	struct site site = site_here();

	report(device, CHECK_DESTROY_BLOCKED, &site, line);
}

struct tally {
	const char *owner, *kind;
	uint32_t taken, acknowledged;
	const struct site *created;
};

/* Acknowledging in batches is lawful, and a process may end in the middle of one. */
static void check_tally(struct device *device, const struct context *closing, struct tally tally)
{
	struct line line = { 0 };

	if ((int32_t)(tally.taken - tally.acknowledged) <= 0 || (!closing && tally.acknowledged))
		return;
	line_add(&line, "%s is left with %s events: %u taken, %u acknowledged.", tally.owner,
		 tally.kind, tally.taken, tally.acknowledged);
	report(device, CHECK_UNACKNOWLEDGED, tally.created, &line);
}

static uint32_t take_stock_of_async_events(struct object *object)
{
	if (object->async_events)
		object->async_events -=
			event_queue_purge(&object->context->async_events, object->verbs);
	return object->async_events;
}

static void check_cq_events(struct device *device, const struct context *closing,
			    struct verbs_cq *cq)
{
	struct line name = { 0 };

	line_add(&name, "CQ %u", cq->verbs.handle);
	check_tally(device, closing,
		    (struct tally){ name.text, "completion", cq_withdraw_events(cq),
				    cq->verbs.comp_events_completed, &cq->strict.created });
	check_tally(device, closing,
		    (struct tally){ name.text, "asynchronous",
				    take_stock_of_async_events(&cq->object),
				    cq->verbs.async_events_completed, &cq->strict.created });
}

static void check_qp_events(struct device *device, const struct context *closing,
			    struct verbs_qp *qp)
{
	struct line name = { 0 };

	line_add(&name, "QP 0x%06x", qp->abi.verbs.qp_num);
	check_tally(device, closing,
		    (struct tally){ name.text, "asynchronous",
				    take_stock_of_async_events(&qp->object),
				    qp->abi.verbs.events_completed, &qp->strict.created });
}

void queues_check_events(struct device *device, const struct context *context)
{
	list_for_each(node, &device->strict->cqs) {
		struct verbs_cq *cq = container_of(node, struct verbs_cq, strict.link);

		if (!context || cq->object.context == context)
			check_cq_events(device, context, cq);
	}
	for (uint32_t cell = 0; cell < device->engine.qps.size; cell++) {
		const struct qp *qp = qp_in_cell(&device->engine, cell);
		struct object *object = qp ? qp->owner : NULL;

		if (object && (!context || object->context == context))
			check_qp_events(device, context, object->verbs);
	}
}

/* Queues that are too small or never drain, and events that are missed or never acknowledged. */
#include <time.h>

#include "provider/instruments/strict/checks.h"

/* How long arming waits for a completion to slip in: for any, and for a send that is under way. */
#define NAPS_FOR_ANY 10
#define NAPS_FOR_SEND 1000
#define ARMING_NAP (50 * MICROSECOND)

struct load {
	uint64_t sends, receives; /* that are yet to complete */
};

static uint32_t signalled_under_way(const struct qp_view *qp)
{
	uint32_t count = 0;

	for (uint32_t number = qp->completed; number != qp->posted; number++)
		count += !!(request_view(qp, number).flags & IBV_SEND_SIGNALED);
	return count;
}

static struct load load_of(const struct strict *strict, const struct cq *cq)
{
	struct load load = { 0 };
	struct qp_view qp;

	for (uint32_t cursor = 0; qp_next(engine_of(strict), &cursor, &qp);) {
		if (qp.send_cq == cq)
			load.sends += signalled_under_way(&qp);
		if (qp.receive_cq == cq)
			load.receives +=
				(qp.srq ? 0 : receives_waiting(&qp.receives)) + qp.holds_receive;
	}
	return load;
}

/* The running count errs upwards, as when a QP is reset, so the queues have the last word. */
static void promise_completion(struct strict *strict, const struct qp_view *qp, const struct cq *cq)
{
	struct cq_view view = cq_view(cq);
	const struct object *object = view.owner;
	struct strict_cq *state = object_state(&strict->instrument, object);

	if (++state->promised > view.capacity && !state->is_too_small && !view.ignores_overrun) {
		struct load load = load_of(strict, cq);
		struct line line = { 0 };

		state->promised = load.sends + load.receives + view.count;
		state->is_too_small = state->promised > view.capacity;
		if (!state->is_too_small)
			return;
		line_add(&line,
			 "CQ %u has room for %u completions, but with this post to QP 0x%06x it is "
			 "owed %" PRIu64 ": %" PRIu64 " signalled sends, %" PRIu64
			 " receives and %u unpolled.",
			 object->number, view.capacity, qp->number, state->promised, load.sends,
			 load.receives, view.count);
		report(strict, CHECK_CQ_TOO_SMALL, post_site(strict), &line);
	}
}

void queues_note_send(struct strict *strict, const struct qp_view *qp)
{
	if (request_view(qp, qp->posted - 1).flags & IBV_SEND_SIGNALED)
		promise_completion(strict, qp, qp->send_cq);
}

/* Not before a post is refused: a program may fill its queue once, and need it no more. */
void queues_note_full(struct strict *strict, const struct qp_view *qp)
{
	struct line line = { 0 };
	struct site site;

	if (qp->send_room || qp->reported != qp->polled || signalled_under_way(qp) ||
	    !qp->attr->cap.max_send_wr)
		return;
	line_add(&line,
		 "The send queue of QP 0x%06x is full, %u of %u, up to wr_id %s. None is "
		 "signalled, so no slot can ever be freed.",
		 qp->number, qp->posted - qp->reported, qp->attr->cap.max_send_wr,
		 wr_id_words(request_view(qp, qp->posted - 1).wr_id).text);
	site = site_here();
	report(strict, CHECK_NEVER_DRAINS, &site, &line);
}

void queues_note_receive(struct strict *strict, const struct qp_view *qp)
{
	promise_completion(strict, qp, qp->receive_cq);
}

/* Does what a NIC does once in a while: completes work between an empty poll and the arming. */
void queues_delay_arming(struct instrument *self, struct object *cq)
{
	struct strict_cq *state = object_state(self, cq);
	unsigned int naps = 0;

	if (!cq->completion.queue)
		return;
	state->armed = site_here();
	while (state->was_seen_empty && !cq_view(cq->cq).count &&
	       nic_state(self->nic) == NIC_WORKING) {
		nic_drain(self->nic);
		if (cq_view(cq->cq).count || ++naps > NAPS_FOR_SEND ||
		    (naps > NAPS_FOR_ANY && !load_of(strict_of(self), cq->cq).sends))
			break;
		nic_unlock(self->nic);
		nanosleep(&(struct timespec){ .tv_nsec = ARMING_NAP }, NULL);
		nic_lock(self->nic);
	}
	state->was_seen_empty = false;
}

/* Acknowledging in batches is lawful, and a process may end in the middle of one. */
static void check_events(struct strict *strict, bool is_exit, struct object *object,
			 struct event_source *source)
{
	uint32_t taken = object_withdraw_events(object, source);
	const void *state = object_state(&strict->instrument, object);
	bool is_cq = object->type->kind == OBJECT_CQ;
	struct line line = { 0 };

	if (!taken || (int32_t)(taken - *source->acknowledged) <= 0 ||
	    (is_exit && *source->acknowledged))
		return;
	line_add(&line, is_cq ? "CQ %u" : "QP 0x%06x", object->number);
	line_add(&line, " is left with %s events: %u taken, %u acknowledged.",
		 source == &object->async ? "asynchronous" : "completion", taken,
		 *source->acknowledged);
	report(strict, CHECK_UNACKNOWLEDGED,
	       is_cq ? &((const struct strict_cq *)state)->created
		     : &((const struct strict_qp *)state)->created,
	       &line);
}

void queues_check_events(struct strict *strict, const struct client *closing)
{
	for (struct object *object = NULL;
	     (object = nic_next_object(strict->instrument.nic, object,
				       BIT(OBJECT_CQ) | BIT(OBJECT_QP)));) {
		if (closing && object->client != closing)
			continue;
		check_events(strict, !closing, object, &object->completion);
		check_events(strict, !closing, object, &object->async);
	}
}

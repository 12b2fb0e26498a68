/* Work that a reset or a destroy threw away. That is lawful, so it is told only when it is missed.
 */
#include "provider/instruments/history/history.h"

#include <inttypes.h>

#include "provider/os/clock.h"
#include "provider/text/names.h"
#include "provider/text/record.h"

/* A program waits on a CQ if it polls it that often between looks, that many times. */
#define LOOK_INTERVAL SECOND
enum {
	POLLS_OF_A_WAIT = 20,
	LOOKS_OF_A_WAIT = 3,
	MOST_IDLE_LOOKS = 10,
};

static void count_completions(struct discard *discard, const struct cq *cq)
{
	uint32_t count = cq ? cq_view(cq).count : 0;

	for (uint32_t i = 0; i < count; i++) {
		const struct cqe *cqe = cq_peek(cq, i);

		if (cqe->wc.qp_num != discard->qpn)
			continue;
		discard->completions++;
		discard->receive_completions += !cqe->is_send;
	}
}

void discards_count(struct history *history, const struct object *object, bool is_reset)
{
	struct qp_view qp = qp_view(object->qp);
	struct discard *discard = &history->pending;

	*discard = (struct discard){ qp.number, is_reset, qp.posted - qp.completed };
	for (uint32_t number = qp.completed; number != qp.posted; number++) {
		struct request_view request = request_view(&qp, number);

		if (request.flags & IBV_SEND_SIGNALED && !discard->signalled++)
			discard->first_wr_id = request.wr_id;
	}
	discard->receives = qp.holds_receive;
	if (qp.receive_cq && !qp.srq)
		discard->receives += receives_waiting(&qp.receives);
	count_completions(discard, qp.send_cq);
	if (qp.receive_cq != qp.send_cq)
		count_completions(discard, qp.receive_cq);
}

/* Of the queue that a QP takes its receives from. */
static struct life *receive_queue_life(const struct history *history, const struct qp_view *qp)
{
	return life_of(history, qp->srq ? srq_view(qp->srq).owner : qp->owner);
}

static const struct object *send_cq_of(const struct qp_view *qp)
{
	return cq_view(qp->send_cq).owner;
}

void discards_record(struct history *history, uint32_t qpn)
{
	struct discard discard = history->pending;
	struct qp_view qp;

	history->pending.qpn = 0;
	if (discard.qpn != qpn || !qp_look_up(nic_engine(history->instrument.nic), qpn, &qp))
		return;
	/* A QP's own queue starts afresh, but an SRQ's losses add up. */
	if (qp.srq)
		receive_queue_life(history, &qp)->lost_receives +=
			discard.receives + discard.receive_completions;
	else
		receive_queue_life(history, &qp)->lost_receives = discard.receives;
	if (!discard.requests && !discard.receives && !discard.completions)
		return;
	if (discard.is_reset && discard.signalled) {
		discard.is_watched = true;
		discard.polls = send_cq_of(&qp)->polls;
		discard.next_look = clock_now() + LOOK_INTERVAL;
		instrument_set_alarm(&history->instrument, discard.next_look);
	}
	history->discards[history->discard_count++ % KEPT_DISCARDS] = discard;
}

static bool may_get_a_completion(const struct engine *engine, const struct cq *cq)
{
	struct qp_view qp;

	for (uint32_t cursor = 0; qp_next(engine, &cursor, &qp);)
		if ((qp.send_cq == cq || qp.receive_cq == cq) && qp.state != IBV_QPS_RESET &&
		    (qp.state != IBV_QPS_ERR || qp.posted != qp.completed))
			return true;
	return cq_view(cq).count;
}

static void explain_wait(struct nic *nic, const struct discard *discard, const struct object *cq)
{
	struct line line = { 0 };

	line_add(&line,
		 "CQ %u has been polled for %u s, and no QP can complete anything on it. The move "
		 "of QP 0x%06x to RESET discarded %u request%s, which will never complete; the "
		 "first signalled one is wr_id %s.",
		 cq->number, discard->looks, discard->qpn, discard->requests,
		 plural(discard->requests), wr_id_words(discard->first_wr_id).text);
	nic_diagnose(nic, &(struct diagnosis){ DIAGNOSIS_DISCARDED_WORK, NULL, &line,
					       "To get them back, move the QP to ERR, poll the "
					       "flushed requests, and only then reset it." });
}

/*
 * Returns whether to look again. A program that reuses or destroys the QP has moved on, and one
 * that is slow to start polling gets a few looks to do so.
 */
static bool look(struct nic *nic, struct discard *discard)
{
	struct qp_view qp;

	if (!qp_look_up(nic_engine(nic), discard->qpn, &qp) || qp.state != IBV_QPS_RESET ||
	    !qp.send_cq || may_get_a_completion(nic_engine(nic), qp.send_cq))
		return false;
	if (send_cq_of(&qp)->polls - discard->polls < POLLS_OF_A_WAIT)
		return ++discard->idle_looks < MOST_IDLE_LOOKS;
	discard->polls = send_cq_of(&qp)->polls;
	if (++discard->looks < LOOKS_OF_A_WAIT)
		return true;
	explain_wait(nic, discard, send_cq_of(&qp));
	return false;
}

void discards_look_for_waits(struct instrument *self, uint64_t now)
{
	for (size_t i = 0; i < KEPT_DISCARDS; i++) {
		struct discard *discard = &history_of(self)->discards[i];

		if (discard->is_watched && now >= discard->next_look) {
			discard->is_watched = look(self->nic, discard);
			discard->next_look = now + LOOK_INTERVAL;
		}
		if (discard->is_watched)
			instrument_set_alarm(self, discard->next_look);
	}
}

void discards_add_lost_receives(struct history *history, struct line *line)
{
	struct qp_view qp;
	uint64_t lost;

	if (!qp_look_up(nic_engine(history->instrument.nic), history->starved_qpn, &qp))
		return;
	lost = receive_queue_life(history, &qp)->lost_receives;
	if (lost && qp.srq)
		line_add(line,
			 " Its SRQ lost %" PRIu64 " receive%s with the unpolled completions of "
			 "destroyed or reset QPs. Move each to ERR and drain its CQ first.",
			 lost, plural(lost));
	else if (lost && !qp.receives.posted)
		line_add(line, " Its move to RESET discarded %" PRIu64 " receive%s.", lost,
			 plural(lost));
}

void discards_describe(const struct history *history, int file)
{
	uint64_t count = history->discard_count;

	for (uint64_t i = count - min_u64(count, KEPT_DISCARDS); i < count; i++) {
		const struct discard *discard = &history->discards[i % KEPT_DISCARDS];
		struct record record;

		record_begin(&record, "discard");
		record_qpn(&record, "qpn", discard->qpn);
		record_text(&record, "by", discard->is_reset ? "reset" : "destroy");
		record_number(&record, "sends", discard->requests);
		record_number(&record, "receives", discard->receives);
		record_number(&record, "completions", discard->completions);
		record_store(&record, file);
	}
}

/* The kinds of long wait: when each is certain, and its words. */
#include <sys/ioctl.h>

#include "provider/instruments/waits/state.h"
#include "provider/text/names.h"

/* An RNR timer from here on is felt, and so much waiting in all is explained. */
#define SLOW_RNR_TIMER (100 * MILLISECOND)
#define LONG_RNR_TIME (2 * SECOND)

enum wait_kind {
	WAIT_UNARMED,
	WAIT_SOLICITED,
	WAIT_EDGE,
	WAIT_ASYNC_EDGE,
	WAIT_OTHER_CQ,
	WAIT_NO_FLUSH,
	WAIT_RNR_TIMER,
};

static void say(const struct waits *waits, enum wait_kind kind, const struct line *line)
{
	nic_diagnose(waits->instrument.nic,
		     &(struct diagnosis){ DIAGNOSIS_LONG_WAIT, NULL, line, .variety = kind });
}

static const struct engine *engine_of(const struct waits *waits)
{
	return nic_engine(waits->instrument.nic);
}

static struct watched_cq *watched(const struct waits *waits, const struct cq *cq)
{
	return cq ? object_state(&waits->instrument, cq_view(cq).owner) : NULL;
}

unsigned int unread_events(const struct event_queue *queue)
{
	int bytes = 0;

	ioctl(queue->fd, FIONREAD, &bytes);
	return (unsigned int)((size_t)bytes / queue->record_size);
}

static bool has_ended(const struct waits *waits, uint32_t qpn)
{
	const struct qp_connection *place =
		waits->connections ? connection_place(waits->connections, qpn) : NULL;

	return place && place->qpn == qpn && place->ended_at;
}

static void learn_users(struct round *round)
{
	struct qp_view qp;

	if (round->knows_users)
		return;
	round->knows_users = true;
	for (uint32_t cursor = 0; qp_next(engine_of(round->waits), &cursor, &qp);) {
		struct watched_cq *sends = watched(round->waits, qp.send_cq);
		struct watched_cq *receives = watched(round->waits, qp.receive_cq);
		bool has_receives = receives_waiting(&qp.receives) || qp.holds_receive;
		bool is_live = qp.state != IBV_QPS_ERR && !has_ended(round->waits, qp.number);

		if (sends) {
			sends->users.expects_completion |= qp.completed != qp.posted;
			sends->users.has_live_qp |= is_live;
		}
		if (receives) {
			receives->users.expects_completion |= has_receives;
			receives->users.has_receives |= has_receives;
			receives->users.has_live_qp |= is_live;
		}
	}
}

static void add_contents(struct line *line, const struct watched_cq *cq)
{
	struct cq_view view = cq_view(cq->object->cq);

	line_add(line, "CQ %u holds %u completion%s, the oldest for QP 0x%06x wr_id %s",
		 cq->object->number, view.count, plural(view.count), view.oldest->qp_num,
		 wr_id_words(view.oldest->wr_id).text);
}

static void add_edge(struct line *line, unsigned int unread, const char *call)
{
	line_add(line,
		 " %u event%s unread, and epoll watches the descriptor with EPOLLET, which reports "
		 "it only once. Call %s until it fails with EAGAIN, and only then sleep.",
		 unread, unread == 1 ? " is" : "s are", call);
}

static bool channel_has_armed_cq(const struct waits *waits, const struct event_queue *channel)
{
	list_for_each(node, &waits->cqs) {
		const struct object *cq = container_of(node, struct watched_cq, link)->object;

		if (cq->completion.queue == channel && cq_view(cq->cq).arming != CQ_UNARMED)
			return true;
	}
	return false;
}

/* Correct programs leave the completions of sends for later, while they wait for something else. */
static bool may_be_left_for_later(struct round *round, const struct watched_cq *cq)
{
	struct cq_view view = cq_view(cq->object->cq);

	if (view.oldest->status == IBV_WC_SUCCESS && view.oldest->opcode & IBV_WC_RECV)
		return false;
	if (view.arming == CQ_UNARMED)
		return channel_has_armed_cq(round->waits, cq->object->completion.queue);
	learn_users(round);
	return cq->users.has_receives;
}

void check_neglected_cq(struct round *round, struct watched_cq *cq)
{
	const struct event_queue *channel = cq->object->completion.queue;
	const struct awaited *awaited = sleepers_find(&round->sleepers, channel);
	enum cq_arming arming = cq_view(cq->object->cq).arming;
	struct line line = { 0 };
	enum wait_kind kind;
	unsigned int unread;

	if (!awaited || arming == CQ_ARMED_ANY)
		return;
	unread = unread_events(channel);
	if (unread ? !awaited->is_edge_triggered : may_be_left_for_later(round, cq))
		return;
	add_contents(&line, cq);
	line_add(&line, ", while the program sleeps on its channel.");
	if (unread) {
		kind = WAIT_EDGE;
		add_edge(&line, unread, "ibv_get_cq_event");
	} else if (arming == CQ_ARMED_SOLICITED) {
		kind = WAIT_SOLICITED;
		line_add(&line, " It is armed only for solicited completions. Pass 0 as "
				"solicited_only, or have the peer send with IBV_SEND_SOLICITED.");
	} else {
		kind = WAIT_UNARMED;
		line_add(&line,
			 " It is not armed%s. Call ibv_req_notify_cq, poll until the CQ is "
			 "empty, and only then sleep.",
			 cq->object->completion.raised ? ": each arming gives one event only" : "");
	}
	cq->was_explained = true;
	say(round->waits, kind, &line);
}

static void check_other_cq(struct round *round, const struct qp_view *qp, struct watched_cq *polled,
			   struct watched_cq *other)
{
	struct line line = { 0 };

	if (polled->starved < LONG_WAIT || polled->users.expects_completion ||
	    other->neglected < LONG_WAIT || other->was_ever_polled || other->was_explained ||
	    cq_view(other->object->cq).oldest->qp_num != qp->number)
		return;
	line_add(&line, "The program keeps polling CQ %u, for which nothing is outstanding. ",
		 polled->object->number);
	add_contents(&line, other);
	line_add(&line, ", and has never been polled. It is that QP's %s.",
		 other->object->cq == qp->send_cq ? "send_cq" : "recv_cq");
	other->was_explained = true;
	say(round->waits, WAIT_OTHER_CQ, &line);
}

void check_starved_cqs(struct round *round)
{
	struct qp_view qp;

	learn_users(round);
	for (uint32_t cursor = 0; qp_next(engine_of(round->waits), &cursor, &qp);) {
		struct watched_cq *sends = watched(round->waits, qp.send_cq);
		struct watched_cq *receives = watched(round->waits, qp.receive_cq);

		if (sends && receives) {
			check_other_cq(round, &qp, sends, receives);
			check_other_cq(round, &qp, receives, sends);
		}
	}
}

void check_ended_connection(struct round *round, uint32_t qpn, uint64_t ended_at)
{
	struct line line = { 0 };
	struct watched_qp *state;
	struct watched_cq *cq;
	struct qp_view qp;
	uint32_t receives;

	if (!qp_look_up(engine_of(round->waits), qpn, &qp) || qp.type != IBV_QPT_RC ||
	    qp.state != IBV_QPS_RTS || qp.srq)
		return;
	state = object_state(&round->waits->instrument, qp.owner);
	cq = watched(round->waits, qp.receive_cq);
	receives = receives_waiting(&qp.receives);
	if (!receives || state->was_explained || cq_view(qp.receive_cq).count ||
	    (cq->starved < LONG_WAIT &&
	     !sleepers_find(&round->sleepers, cq->object->completion.queue)))
		return;
	learn_users(round);
	if (cq->users.has_live_qp)
		return;
	line_add(&line, "The program waits on CQ %u, but the connection of QP 0x%06x ended ",
		 cq->object->number, qpn);
	line_add_duration(&line, round->now - ended_at);
	line_add(&line,
		 " ago. The QP is still in RTS, so nothing will flush its %u receive%s. Move it to "
		 "ERR with ibv_modify_qp. rdma_disconnect does that only for a QP from "
		 "rdma_create_qp, and only at the end that calls it.",
		 receives, plural(receives));
	state->was_explained = true;
	say(round->waits, WAIT_NO_FLUSH, &line);
}

void check_async_events(struct round *round, const struct client *client)
{
	const struct awaited *awaited = sleepers_find(&round->sleepers, &client->async_events);
	unsigned int unread = unread_events(&client->async_events);
	struct line line = { 0 };

	if (!awaited || !awaited->is_edge_triggered || !unread)
		return;
	line_add(&line, "The program sleeps on async_fd.");
	add_edge(&line, unread, "ibv_get_async_event");
	round->waits->has_explained_async = true;
	say(round->waits, WAIT_ASYNC_EDGE, &line);
}

/* Each message counts once, since one that is refused again and again is explained as a stall. */
void check_rnr_timer(struct waits *waits, const struct event *event)
{
	struct line line = { 0 };
	struct watched_qp *state;
	struct qp_view qp;
	uint64_t delay;

	if (!qp_look_up(engine_of(waits), event->qpn, &qp) || !view_is_reliable(&qp))
		return;
	state = object_state(&waits->instrument, qp.owner);
	delay = rnr_delay(qp.attr->min_rnr_timer);
	if (delay < SLOW_RNR_TIMER || state->rnr_time >= LONG_RNR_TIME ||
	    (state->rnr_messages && state->rnr_psn == qp.expected_psn))
		return;
	state->rnr_psn = qp.expected_psn;
	state->rnr_messages++;
	state->rnr_time += delay;
	if (state->rnr_time < LONG_RNR_TIME)
		return;
	line_add(&line,
		 "QP 0x%06x had no receive for %u messages, and its min_rnr_timer %u makes the "
		 "sender wait ",
		 qp.number, state->rnr_messages, qp.attr->min_rnr_timer);
	line_add_duration(&line, delay);
	line_add(&line, " each time. Post receives sooner, or set min_rnr_timer to 12 (0.64 ms) or "
			"as low as 1.");
	say(waits, WAIT_RNR_TIMER, &line);
}

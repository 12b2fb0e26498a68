#include "provider/verbs/inspect/waiting.h"

#include <inttypes.h>

#include "provider/text/names.h"
#include "provider/verbs/device.h"
#include "transport/engine/scheduler.h"

/* Each test returns the word and adds the sentence, or returns NULL. */
typedef const char *wait_test(const struct qp *qp, struct line *why);

static void add_request(struct line *why, const struct work_request *request)
{
	line_add(why, "wr_id %" PRIu64 " %s ", request->wr_id,
		 wr_opcode_name(request_opcode(request)));
}

static const struct work_request *next_to_send(const struct qp *qp)
{
	uint32_t next = qp->service == SERVICE_UD ? qp->sq.completed : qp->sq.sending;

	return next == qp->sq.posted ? NULL : send_queue_at(&qp->sq, next);
}

static const char *for_state(const struct qp *qp, struct line *why)
{
	enum ibv_qp_state state = qp_state(qp);

	if (state == IBV_QPS_RTS || state == IBV_QPS_RTR ||
	    (state == IBV_QPS_SQD && !next_to_send(qp)))
		return NULL;
	line_add(why, "it %s in state %s, until ibv_modify_qp moves it on",
		 state == IBV_QPS_SQD || state == IBV_QPS_SQE ? "starts no send"
							      : "neither sends nor receives",
		 state_name(state));
	return "modify_qp";
}

static const char *for_peer_receive(const struct qp *qp, struct line *why)
{
	if (!qp->requester.rnr_naks || qp->sq.completed == qp->sq.posted)
		return NULL;
	add_request(why, send_queue_oldest(&qp->sq));
	line_add(why, "waits for the peer to post a receive: %u RNR NAKs so far, rnr_retry %d",
		 qp->requester.rnr_naks, qp->attr.rnr_retry);
	return "peer_receive";
}

static const char *for_fetches(const struct qp *qp, struct line *why)
{
	const struct work_request *next = next_to_send(qp);
	unsigned int fetches = qp->requester.fetch_count;

	if (!next || !fetches)
		return NULL;
	if (next->flags & IBV_SEND_FENCE && qp->requester.send_psn == next->first_psn) {
		add_request(why, next);
		line_add(why, "is fenced behind %u unanswered READs or atomics", fetches);
		return "fence";
	}
	if (!next->kind->is_answered || fetches < qp->attr.max_rd_atomic)
		return NULL;
	add_request(why, next);
	line_add(why, "waits for a READ slot: %u are unanswered, and max_rd_atomic is %d", fetches,
		 qp->attr.max_rd_atomic);
	return "read_slot";
}

/* After a round of sending, a QP is still in its lane's queue only if something held it up. */
static const char *for_room(const struct qp *qp, struct line *why)
{
	const struct work_request *next = next_to_send(qp);

	if (!next || !qp->lane || list_is_empty(&qp->requesting))
		return NULL;
	add_request(why, next);
	if (!scheduler_room(qp)) {
		line_add(why, "waits for ACKs to open the window to its destination");
		return "window";
	}
	if (container_of(qp->engine, struct device, engine)->progress.backlog != BACKLOG_PAUSED) {
		line_add(why, "is being sent");
		return "turn";
	}
	line_add(why,
		 "is paused: the destination's socket is full, so its process is slow or stopped");
	return "paused_destination";
}

static const char *for_answer(const struct qp *qp, struct line *why)
{
	const struct work_request *oldest;

	if (qp->sq.completed == qp->sq.posted)
		return NULL;
	oldest = send_queue_oldest(&qp->sq);
	add_request(why, oldest);
	line_add(why,
		 "waits for %s of PSN %u: ", oldest->kind->is_answered ? "the response" : "the ACK",
		 (uint32_t)qp->requester.unacked_psn & PSN_MASK);
	if (qp->attr.timeout)
		line_add(why, "%d of %d retries left", qp->requester.retries_left,
			 qp->attr.retry_cnt);
	else
		line_add(why, "for ever, since timeout is 0");
	return oldest->kind->is_answered ? "response" : "ack";
}

static const char *for_poll(const struct qp *qp, struct line *why)
{
	uint32_t count = qp->send_cq ? qp->send_cq->count : 0;

	if (qp->receive_cq && qp->receive_cq != qp->send_cq)
		count += qp->receive_cq->count;
	if (!count)
		return NULL;
	line_add(why, "%u completions in its CQs wait for the program to poll", count);
	return "poll";
}

static const char *for_signal(const struct qp *qp, struct line *why)
{
	if (!qp->send_cq || qp->sq.room || !qp->attr.cap.max_send_wr)
		return NULL;
	line_add(why, "the send queue is full of unsignaled requests, and only polling a signaled "
		      "one would free it");
	return "signaled_send";
}

static const char *for_work(const struct qp *qp, struct line *why)
{
	uint32_t receives = receive_queue_count(qp->srq ? &qp->srq->rq : &qp->rq);

	if (!receives && !qp->responder.holds_receive && !qp->domain) {
		line_add(why, "nothing is posted: no send and no receive");
		return "post";
	}
	line_add(why, "no send is posted; %u receives wait for the peer to send", receives);
	return "peer_send";
}

void waiting_describe(struct record *record, const struct qp *qp)
{
	/* The first that applies is told. The last always does. */
	static wait_test *const tests[] = { for_state,	for_peer_receive, for_fetches, for_room,
					    for_answer, for_poll,	  for_signal,  for_work };
	struct line why = { 0 };
	const char *word = NULL;

	for (size_t i = 0; !word && i < ARRAY_SIZE(tests); i++)
		word = tests[i](qp, &why);
	record_text(record, "waits_for", word);
	record_text(record, "why", why.text);
}

/*
 * The rule: a path that has lost several packets lately is "lossy". Only then do its QPs share a
 * window that shrinks on loss, since go-back-N wastes all that is in flight. And only then is an
 * answer that is overdue by the measured round trip asked for again, since a lost NAK or last
 * packet would cost a whole ACK timeout. On any other path a QP does what the specification says.
 */
#include "transport/engine/recovery.h"

#include "transport/engine/requester.h"

#define UNMEASURED_WAIT (20 * MILLISECOND)
#define LOSS_MEMORY (5 * SECOND)
#define LEAST_SLACK (200 * MICROSECOND) /* a peer in software may hold an ACK back */
#define LEAST_QUEUE_DELAY MILLISECOND	/* less may be the hosts' scheduling */

enum {
	LOSSES_OF_A_LOSSY_PATH = 4,
	CALM_PACKETS = 4096,
	/* In packets. Loss without a queue is not from congestion, so sending less is no cure. */
	LEAST_WINDOW = 16,
	LEAST_CONGESTED_WINDOW = 4,
	LEAST_CUT = 4,
	PACKETS_PER_WIDENING = 8,
	RESTART_LIMIT = 16,
	MOST_BACKOFF = 16,
	MOST_CAUTION = 3,
};

static struct path_recovery *path_of(const struct qp *qp)
{
	return &qp->lane->recovery;
}

static bool is_lossy(const struct path_recovery *path)
{
	return path->losses >= LOSSES_OF_A_LOSSY_PATH;
}

static uint64_t bytes_of(const struct qp *qp, uint64_t packets)
{
	return packets * packet_cost(qp->mtu);
}

/* The round trip, with the gains of RFC 6298. */

static void measure(struct path_recovery *path, uint64_t rtt)
{
	uint64_t error = max_u64(rtt, path->smoothed_rtt) - min_u64(rtt, path->smoothed_rtt);

	if (path->smoothed_rtt) {
		path->rtt_variation = (3 * path->rtt_variation + error) / 4;
		path->smoothed_rtt = (7 * path->smoothed_rtt + rtt) / 8;
		path->least_rtt = min_u64(path->least_rtt, rtt);
	} else {
		path->rtt_variation = rtt / 2;
		path->smoothed_rtt = path->least_rtt = rtt;
	}
	path->latest_rtt = rtt;
}

/* After this long, an answer is overdue. */
static uint64_t patience(const struct path_recovery *path)
{
	uint64_t rtt = path->smoothed_rtt;

	if (!rtt)
		return UNMEASURED_WAIT;
	return rtt + max_u64(max_u64(4 * path->rtt_variation, rtt), LEAST_SLACK);
}

/* How often the wait before an early retry has been doubled. */
static uint64_t backoff_of(const struct qp *qp)
{
	return max_u64(qp->recovery.backoff, path_of(qp)->backoff);
}

static bool has_queue(const struct path_recovery *path)
{
	return min_u64(path->smoothed_rtt, path->latest_rtt) >
	       path->least_rtt + max_u64(path->least_rtt / 4, LEAST_QUEUE_DELAY);
}

/* The round trip may have grown, so all QPs keep a longer wait until it is known not to have. */
static void time_answer(struct qp *qp, uint64_t psn)
{
	struct path_recovery *path = path_of(qp);
	struct qp_recovery *own = &qp->recovery;
	uint64_t now = qp->engine->now;

	path->backoff = (uint8_t)backoff_of(qp);
	own->backoff = 0;
	if (own->is_timing && psn > own->timed_psn) {
		measure(path, max_u64(now, own->timed_at + 1) - own->timed_at);
		own->is_timing = false;
		path->backoff = 0;
	} else if (qp->requester.went_back && own->setback == SETBACK_GAP &&
		   now - own->quiet_since <= patience(path)) {
		/* Under heavy loss little can be timed, but this retry was answered in time. */
		path->backoff = 0;
	}
}

/* The window. */

/* By half of what the QP has in flight; where a queue shows congestion, by half of everything. */
static void narrow(struct qp *qp)
{
	struct path_recovery *path = path_of(qp);
	uint64_t now = qp->engine->now;
	uint64_t window = min_u64(path->window, path->used);
	uint64_t cut = bytes_of(qp, max_u64(requester_in_flight(qp) / 2, LEAST_CUT));
	uint64_t least = bytes_of(qp, has_queue(path) ? LEAST_CONGESTED_WINDOW : LEAST_WINDOW);

	if (has_queue(path) && now - path->halved_at >= path->smoothed_rtt) {
		path->halved_at = now;
		cut = window / 2;
	}
	path->window = min_u64(path->window, max_u64(window, least + cut) - cut);
}

/* By an eighth in each round trip; where there is a queue already, by one packet. */
static void widen(struct qp *qp, uint64_t packets)
{
	struct path_recovery *path = path_of(qp);
	uint64_t bytes = bytes_of(qp, packets);

	path->window += has_queue(path) ? div_round_up(bytes_of(qp, bytes), path->window)
					: bytes / PACKETS_PER_WIDENING;
	if (!is_lossy(path) && path->window >= qp->lane->traits.window)
		path->window = UNLIMITED;
	schedule_lane(qp);
}

/* Whether the path is lossy. */

/* An early retry was needless if the answer then came too soon or too late to be its own. */
static bool was_loss(const struct qp *qp)
{
	const struct path_recovery *path = path_of(qp);
	uint64_t waited = qp->engine->now - qp->recovery.quiet_since;

	if (qp->recovery.setback == SETBACK_EARLY)
		return waited >= path->least_rtt - path->least_rtt / 8 && waited <= patience(path);
	return qp->recovery.setback != SETBACK_RNR;
}

/* A loss counts once it has been repaired, as until then the peer may simply be gone. */
static void count_loss(struct qp *qp)
{
	struct path_recovery *path = path_of(qp);

	qp->recovery.calm_undone = qp->recovery.setback == SETBACK_EARLY ? path->calm : 0;
	if (qp->engine->now - path->repaired_at > LOSS_MEMORY)
		path->repairs = 0;
	path->repairs++;
	path->repaired_at = qp->engine->now;
	path->calm = 0;
	path->caution -= path->caution > 0;
	if (is_lossy(path) || ++path->losses < LOSSES_OF_A_LOSSY_PATH)
		return;
	path->window = min_u64(path->window, bytes_of(qp, LEAST_WINDOW));
	/* QPs that are waiting already now have an earlier deadline. */
	list_for_each(node, &qp->lane->members)
		requester_update_timer(container_of(node, struct qp, in_lane));
}

/* Needless early retries show that answers can be later than the measurements suggest. */
static void add_caution(struct path_recovery *path, unsigned int doublings)
{
	path->caution = (uint8_t)min_u64(path->caution + doublings, MOST_CAUTION);
}

static void count_calm(struct path_recovery *path, uint64_t packets)
{
	path->calm = (uint32_t)min_u64(path->calm + packets, CALM_PACKETS);
	if (path->calm == CALM_PACKETS)
		path->losses = 0;
}

/* The hooks. */

static void on_start(struct qp *qp)
{
	struct path_recovery *path = path_of(qp);

	scheduler_set_overdue(qp, 0);
	qp->recovery = (struct qp_recovery){ .limit = scheduler_widest(qp) };
	if (qp->lane->members.next == qp->lane->members.prev)
		*path = (struct path_recovery){ .ops = path->ops, .window = UNLIMITED };
}

static void on_send(struct qp *qp, uint64_t psn)
{
	struct qp_recovery *own = &qp->recovery;
	const struct requester *requester = &qp->requester;

	own->active_at = qp->engine->now;
	if (requester->asked_psn <= requester->unacked_psn)
		own->quiet_since = own->active_at;
	path_of(qp)->used = qp->lane->in_flight + bytes_of(qp, psn + 1 - requester->asked_psn);
	/* Karn's rule: the answer to a packet that was sent twice could be to either copy. */
	if (own->is_timing || psn < requester->fresh_psn)
		return;
	own->is_timing = true;
	own->timed_psn = psn;
	own->timed_at = own->active_at;
}

static void on_ack(struct qp *qp, uint64_t psn)
{
	struct path_recovery *path = path_of(qp);
	struct qp_recovery *own = &qp->recovery;
	uint64_t packets = psn - qp->requester.unacked_psn;
	uint64_t now = qp->engine->now;

	time_answer(qp, psn);
	if (qp->requester.went_back && was_loss(qp))
		count_loss(qp);
	else if (qp->requester.went_back && own->setback == SETBACK_EARLY)
		add_caution(path, 1);
	if (path->losses)
		count_calm(path, packets);
	if (path->window != UNLIMITED)
		widen(qp, packets);
	if (own->limit < qp->requester.widest)
		own->limit = (uint32_t)min_u64(max_u64(own->limit + packets, RESTART_LIMIT),
					       qp->requester.widest);
	own->quiet_since = own->active_at = path->answered_at = now;
}

/* Both copies were answered, so the early retry repaired no loss after all. */
static void on_duplicate(struct qp *qp)
{
	if (!qp->recovery.calm_undone)
		return;
	count_calm(path_of(qp), qp->recovery.calm_undone);
	add_caution(path_of(qp), 2); /* one of which count_loss took away */
	qp->recovery.calm_undone = 0;
}

static void on_loss(struct qp *qp, enum setback setback)
{
	struct path_recovery *path = path_of(qp);
	struct qp_recovery *own = &qp->recovery;

	if (setback != SETBACK_RNR && !qp->requester.went_back && path->window != UNLIMITED)
		narrow(qp);
	/* A path that has answered nothing for a whole ACK timeout is not lossy but down. */
	if (setback == SETBACK_TIMEOUT && is_lossy(path) &&
	    qp->engine->now - path->answered_at >= requester_timeout(qp)) {
		path->losses--;
		path->window = UNLIMITED;
	}
	/* The oldest packet draws an answer whatever was lost, so an early retry sends no more. */
	if (setback == SETBACK_EARLY) {
		own->limit = 1;
		own->backoff = (uint8_t)min_u64(backoff_of(qp) + 1, MOST_BACKOFF);
	} else if (setback != SETBACK_GAP || !is_lossy(path)) {
		own->limit = (uint32_t)min_u64(RESTART_LIMIT, qp->requester.widest);
	}
	own->setback = setback;
	own->calm_undone = 0;
	own->is_timing = false;
}

/* A QP that the specification would not let retry at all gets no early retry either. */
static uint64_t early_retry_at(const struct qp *qp)
{
	const struct path_recovery *path = path_of(qp);

	if (!is_lossy(path) || !qp->attr.timeout || !qp->requester.retries_left)
		return NEVER;
	return qp->recovery.quiet_since + (patience(path) << (backoff_of(qp) + path->caution));
}

/* A QP whose peer is gone must not keep the others out of a narrow window. */
static uint64_t overdue_at(const struct qp *qp)
{
	const struct path_recovery *path = path_of(qp);

	if (path->window == UNLIMITED || qp->recovery.overdue == qp->requester.lane_share)
		return NEVER;
	return qp->recovery.active_at + patience(path);
}

static uint64_t deadline(const struct qp *qp)
{
	return min_u64(early_retry_at(qp), overdue_at(qp));
}

static bool on_timer(struct qp *qp)
{
	uint64_t now = qp->engine->now;

	if (requester_peer_is_slow(qp, patience(path_of(qp)))) {
		qp->recovery.quiet_since = qp->recovery.active_at = now;
		return false;
	}
	if (now >= overdue_at(qp))
		scheduler_set_overdue(qp, qp->requester.lane_share);
	return now >= early_retry_at(qp);
}

const struct recovery_ops round_trip_recovery = {
	.on_start = on_start,
	.on_send = on_send,
	.on_ack = on_ack,
	.on_duplicate = on_duplicate,
	.on_loss = on_loss,
	.deadline = deadline,
	.on_timer = on_timer,
};

#include "transport/engine/requester.h"

#define FIRST_EARLY_RETRY (300 * MICROSECOND)

enum {
	LOSSES_BEFORE_EARLY_RETRIES = 4,
	CALM_PACKETS = 4096,
	PATIENT_RETRIES = 4,
	MIN_WINDOW = 16,
	PACKETS_PER_WIDENING = 8,
	/* A long message asks for an ACK this often, as a ConnectX does. */
	MAX_ACK_INTERVAL = 256,
};

static uint32_t widest_window(const struct qp *qp)
{
	uint32_t bytes = qp->lane->traits.window;

	return bytes ? (uint32_t)div_round_up(bytes, packet_cost(qp->mtu)) : PSN_HALF;
}

void requester_adopt_attributes(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	requester->retries_left = qp->attr.retry_cnt;
	requester->rnr_retries_left = qp->attr.rnr_retry;
	requester->window = widest_window(qp);
	/* Only the request can hold a READ's responses back from a lane that loses. */
	requester->read_piece = qp->lane->traits.window ? (requester->window + 1) / 2 : PSN_HALF;
}

void requester_start(struct qp *qp, uint32_t psn)
{
	qp->sq.next_psn = psn;
	qp->requester = (struct requester){
		.unacked_psn = psn, .send_psn = psn, .fresh_psn = psn, .asked_psn = psn
	};
	requester_adopt_attributes(qp);
}

static uint64_t in_flight(const struct requester *requester)
{
	return requester->send_psn - requester->unacked_psn;
}

void requester_note_loss(struct qp *qp)
{
	struct requester *requester = &qp->requester;
	uint64_t half = min_u64(requester->window, in_flight(requester)) / 2;

	requester->window = (uint32_t)min_u64(max_u64(half, MIN_WINDOW), widest_window(qp));
}

void requester_note_progress(struct qp *qp, uint64_t packets)
{
	struct requester *requester = &qp->requester;
	uint64_t gain = requester->window_gain + packets;

	requester->window = (uint32_t)min_u64(requester->window + gain / PACKETS_PER_WIDENING,
					      widest_window(qp));
	requester->window_gain = gain % PACKETS_PER_WIDENING;
	/* Only a loss that was got over counts: silence is for the ACK timeout to judge. */
	if (requester->went_back && !requester->rnr_naks) {
		requester->losses += requester->losses < LOSSES_BEFORE_EARLY_RETRIES;
		requester->calm = 0;
	}
	requester->calm += (uint32_t)packets;
	if (requester->calm >= CALM_PACKETS)
		requester->losses = 0;
}

void requester_go_back(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	qp->sq.sending = qp->sq.completed;
	requester->send_psn = requester->asked_psn = requester->unacked_psn;
	requester->fetch_count = 0;
	timer_stop(&qp->timer);
	scheduler_charge(qp, 0);
	schedule_requests(qp);
}

uint64_t requester_timeout(const struct qp *qp)
{
	uint8_t code = qp->attr.timeout;

	return code ? timeout_delay((uint8_t)max_u64(code, qp->engine->limits.min_timeout)) : NEVER;
}

uint64_t requester_early_delay(const struct qp *qp)
{
	const struct requester *requester = &qp->requester;

	if (requester->losses < LOSSES_BEFORE_EARLY_RETRIES ||
	    requester->retries_left <= PATIENT_RETRIES)
		return NEVER;
	return FIRST_EARLY_RETRY << (qp->attr.retry_cnt - requester->retries_left);
}

void requester_restart_timer(struct qp *qp)
{
	uint64_t timeout = requester_timeout(qp);
	uint64_t now = qp->engine->now;

	if (qp->requester.asked_psn <= qp->requester.unacked_psn) {
		timer_stop(&qp->timer);
		return;
	}
	qp->requester.retry_at = timeout == NEVER ? NEVER : now + timeout;
	timer_set(&qp->engine->timers, &qp->timer,
		  now + min_u64(min_u64(timeout, LONG_WAIT), requester_early_delay(qp)));
}

uint64_t requester_piece_end(const struct qp *qp, const struct work_request *request, uint64_t psn)
{
	uint32_t piece = qp->requester.read_piece;
	uint64_t pieces = (psn - request->first_psn) / piece + 1;

	return min_u64(request->first_psn + pieces * piece, request_end_psn(request));
}

static void advance(struct qp *qp, const struct work_request *request, uint64_t end, bool asked)
{
	struct requester *requester = &qp->requester;

	requester->send_psn = end;
	requester->fresh_psn = max_u64(requester->fresh_psn, end);
	if (end == request_end_psn(request))
		qp->sq.sending++;
	if (!qp_is_reliable(qp)) {
		requester->unacked_psn = end;
		if (end == request_end_psn(request))
			send_queue_succeed(qp);
		return;
	}
	scheduler_charge(qp, in_flight(requester));
	if (!asked)
		return;
	requester->asked_psn = end;
	if (!timer_is_running(&qp->timer))
		requester_restart_timer(qp);
}

/* The windows open only by ACKs, so ask in time, and always before having to wait. */
static bool must_ask(const struct qp *qp, unsigned int budget)
{
	const struct requester *requester = &qp->requester;
	uint64_t unasked = requester->send_psn + 1 - requester->asked_psn;

	return unasked >= min_u64(MAX_ACK_INTERVAL, requester->window / 2) ||
	       in_flight(requester) + 1 >= requester->window ||
	       (qp->lane->traits.window && (budget == 1 || scheduler_room(qp) == 1));
}

static enum turn send_data(struct qp *qp, struct work_request *request, unsigned int budget)
{
	const struct request_kind *kind = request->kind;
	uint64_t psn = qp->requester.send_psn;
	uint32_t offset = (uint32_t)(psn - request->first_psn) * qp->mtu;
	bool last = psn + 1 == request_end_psn(request);
	unsigned int shape = (offset ? 0 : IS_FIRST) | (last ? IS_LAST | kind->last_header : 0);
	struct packet packet = {
		.opcode = opcode_find(qp->service, kind->operation, shape),
		.solicited = last && request->flags & IBV_SEND_SOLICITED &&
			     (kind->operation == OPERATION_SEND || kind->last_header),
		.ack_request = qp_is_reliable(qp) && (last || must_ask(qp, budget)),
		.psn = psn & PSN_MASK,
		.srq = request->srq,
		.immediate = request->immediate,
		.address = request->remote.address,
		.rkey = request->remote.rkey,
		.dma_length = request->length,
		.payload_length = last ? request->length - offset : qp->mtu,
	};
	uint8_t *payload = qp_prepare(qp, &qp->route, &packet);

	if (!payload)
		return TURN_PAUSED;
	if (!request_gather(qp, request, offset, payload, packet.payload_length))
		return TURN_MORE;
	qp_send(qp, &packet, request->wr_id);
	advance(qp, request, psn + 1, packet.ack_request);
	return TURN_MORE;
}

/*
 * A NIC reports a bad remote key before a bad local one, yet changes nothing for an atomic whose
 * result has nowhere to go. So such an atomic is sent in a form that has no effect.
 */
static void set_operands(const struct qp *qp, const struct work_request *request,
			 struct packet *packet)
{
	struct sge_list sges = request_sges(qp, request);
	struct fault fault;

	packet->compare = request->remote.compare;
	packet->swap_add = sges_check(&sges, IBV_ACCESS_LOCAL_WRITE, &fault)
				   ? request->remote.swap_add
				   : request->remote.compare;
}

static enum turn send_fetch(struct qp *qp, struct work_request *request)
{
	struct requester *requester = &qp->requester;
	uint64_t psn = requester->send_psn;
	uint64_t end = requester_piece_end(qp, request, psn);
	uint64_t offset = (psn - request->first_psn) * qp->mtu;
	struct packet packet = {
		.opcode = opcode_find(qp->service, request->kind->operation, IS_ONLY),
		.ack_request = true,
		.psn = psn & PSN_MASK,
		.srq = request->srq,
		.flush = request->immediate,
		.address = request->remote.address + offset,
		.rkey = request->remote.rkey,
		.dma_length = (uint32_t)(end == request_end_psn(request) ? request->length - offset
									 : (end - psn) * qp->mtu),
	};
	uint8_t *payload;

	if (requester->fetch_count >= max_u64(qp->attr.max_rd_atomic, 1) ||
	    end - requester->unacked_psn > PSN_HALF)
		return TURN_DONE;
	if (packet_has(&packet, HAS_ATOMIC_ETH))
		set_operands(qp, request, &packet);
	if (packet_has(&packet, HAS_PAYLOAD))
		packet.payload_length = request->length;
	payload = qp_prepare(qp, &qp->route, &packet);
	if (!payload)
		return TURN_PAUSED;
	if (packet.payload_length && !request_gather(qp, request, 0, payload, request->length))
		return TURN_MORE;
	qp_send(qp, &packet, request->wr_id);
	qp->fetch_ends[(requester->oldest_fetch + requester->fetch_count++) & qp->fetch_mask] = end;
	advance(qp, request, end, true);
	return TURN_MORE;
}

/* A bind or an invalidation. */
static enum turn do_locally(struct qp *qp, const struct work_request *request)
{
	struct fault fault;
	bool is_done =
		request->kind->completion == IBV_WC_BIND_MW
			? window_bind(qp->pd, qp_number(qp), &request->binding, &fault)
			: window_invalidate(qp->pd, qp_number(qp), request->immediate, &fault);

	if (is_done)
		send_queue_succeed(qp);
	else
		send_queue_fail(qp, IBV_WC_MW_BIND_ERR, fault);
	return TURN_MORE;
}

static bool is_fenced(const struct qp *qp, const struct work_request *request)
{
	return request->flags & IBV_SEND_FENCE && qp->requester.fetch_count &&
	       qp->requester.send_psn == request->first_psn;
}

static enum turn send_next(struct qp *qp, unsigned int budget)
{
	struct work_request *request = send_queue_at(&qp->sq, qp->sq.sending);

	if (qp->sq.sending == qp->sq.posted || qp->requester.waits_for_rnr)
		return TURN_DONE;
	if (qp_state(qp) == IBV_QPS_SQD && request->first_psn >= qp->requester.fresh_psn)
		return TURN_DONE;
	if (request->doom || !request->packets) {
		/* These wait for the requests before them, whose fate is still open. */
		if (qp->sq.sending != qp->sq.completed)
			return TURN_DONE;
		if (!request->doom)
			return do_locally(qp, request);
		send_queue_fail(qp, request->doom, request->fault);
		return TURN_DONE;
	}
	if (is_fenced(qp, request) || in_flight(&qp->requester) >= qp->requester.window)
		return TURN_DONE;
	if (!scheduler_room(qp))
		return TURN_LANE_FULL;
	return request->kind->is_answered ? send_fetch(qp, request)
					  : send_data(qp, request, budget);
}

enum turn requester_transmit(struct qp *qp, unsigned int *budget)
{
	for (; *budget; --*budget) {
		enum turn turn = send_next(qp, *budget);

		if (turn != TURN_MORE)
			return turn;
	}
	return TURN_MORE;
}

#include "transport/engine/responder.h"

#include "transport/engine/answer.h"

/* How a request fared. All but the first two end the connection. */
enum outcome {
	EXECUTED,
	NOT_READY,
	INVALID_REQUEST,
	ACCESS_DENIED,
	RECEIVE_OVERFLOWED,
	RECEIVE_FAULTY,
};

/* The program learns of it by its receive's status if that is to blame, and else by the event. */
static const struct {
	enum nak_code nak;
	enum ibv_wc_status receive_status;
	enum ibv_event_type event;
} rejections[] = {
	[INVALID_REQUEST] = { NAK_INVALID_REQUEST, IBV_WC_SUCCESS, IBV_EVENT_QP_REQ_ERR },
	[ACCESS_DENIED] = { NAK_REMOTE_ACCESS, IBV_WC_LOC_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR },
	[RECEIVE_OVERFLOWED] = { NAK_INVALID_REQUEST, IBV_WC_LOC_LEN_ERR },
	[RECEIVE_FAULTY] = { NAK_REMOTE_OPERATION, IBV_WC_LOC_PROT_ERR },
};

static enum outcome invalid(struct fault *fault, struct fault reason)
{
	*fault = reason;
	return INVALID_REQUEST;
}

static enum outcome execute_send(struct qp *qp, const struct packet *packet, struct fault *fault)
{
	const struct responder *responder = &qp->responder;
	uint64_t end = (uint64_t)responder->offset + packet->payload_length;

	if (packet_has(packet, IS_FIRST) && !qp_take_receive(qp))
		return NOT_READY;
	if (end > min_u64(responder->receive.length, MAX_MESSAGE_LENGTH)) {
		*fault = FAULT(RECEIVE_TOO_SMALL, end, responder->receive.length);
		return RECEIVE_OVERFLOWED;
	}
	if (!qp_scatter(qp, responder->offset, packet->payload, packet->payload_length, fault))
		return RECEIVE_FAULTY;
	return EXECUTED;
}

static enum outcome execute_write(struct qp *qp, const struct packet *packet, struct fault *fault)
{
	struct responder *responder = &qp->responder;
	uint64_t end = (uint64_t)responder->offset + packet->payload_length;
	struct access part;

	if (packet_has(packet, IS_FIRST))
		responder->target = (struct access){ packet->rkey, IBV_ACCESS_REMOTE_WRITE,
						     packet->address, packet->dma_length };
	if (packet_has(packet, IS_LAST) ? end != responder->target.length
					: end >= responder->target.length)
		return invalid(fault, FAULT(BAD_DMA_LENGTH, end, responder->target.length));
	if (packet_has(packet, HAS_IMMEDIATE) && !qp_take_receive(qp))
		return NOT_READY;
	/* Nothing of a message that does not fit is placed. */
	if (!responder->offset && end < responder->target.length &&
	    !access_check(qp->pd, &responder->target, fault))
		return ACCESS_DENIED;
	part = responder->target;
	part.address += responder->offset;
	part.length = packet->payload_length;
	return access_write(qp->pd, &part, packet->payload, fault) ? EXECUTED : ACCESS_DENIED;
}

static enum outcome execute_read(struct qp *qp, const struct packet *packet, struct fault *fault)
{
	struct access access = { packet->rkey, IBV_ACCESS_REMOTE_READ, packet->address,
				 packet->dma_length };

	if (!answer_has_room(qp, fault))
		return INVALID_REQUEST;
	if (!access_check(qp->pd, &access, fault))
		return ACCESS_DENIED;
	answer_read(qp, packet);
	return EXECUTED;
}

static enum outcome execute_atomic(struct qp *qp, const struct packet *packet, struct fault *fault)
{
	struct access access = { packet->rkey, IBV_ACCESS_REMOTE_ATOMIC, packet->address,
				 sizeof(uint64_t) };
	struct atomic_request request = { packet_operation(packet), packet->swap_add,
					  packet->compare };
	uint64_t original;

	if (packet->address % sizeof(uint64_t))
		return invalid(fault, FAULT(MISALIGNED_ATOMIC, packet->address, 0));
	if (!answer_has_room(qp, fault))
		return INVALID_REQUEST;
	if (!access_atomic(qp->pd, &access, &request, &original, fault))
		return ACCESS_DENIED;
	answer_atomic(qp, packet, original);
	return EXECUTED;
}

static const struct {
	enum outcome (*execute)(struct qp *qp, const struct packet *packet, struct fault *fault);
	unsigned int qp_access;
	bool is_answered; /* by a response of its own, not an ACK */
} operations[OPERATION_COUNT] = {
	[OPERATION_SEND] = { execute_send },
	[OPERATION_WRITE] = { execute_write, IBV_ACCESS_REMOTE_WRITE },
	[OPERATION_READ] = { execute_read, IBV_ACCESS_REMOTE_READ, true },
	[OPERATION_COMPARE_SWAP] = { execute_atomic, IBV_ACCESS_REMOTE_ATOMIC, true },
	[OPERATION_FETCH_ADD] = { execute_atomic, IBV_ACCESS_REMOTE_ATOMIC, true },
};

static bool payload_suits_mtu(const struct qp *qp, const struct packet *packet)
{
	if (!packet_has(packet, HAS_PAYLOAD))
		return !packet->payload_length;
	if (!packet_has(packet, IS_LAST))
		return packet->payload_length == qp->mtu;
	return packet->payload_length <= qp->mtu &&
	       (packet->payload_length || packet_has(packet, IS_FIRST));
}

static enum outcome execute(struct qp *qp, const struct packet *packet, struct fault *fault)
{
	enum operation operation = packet_operation(packet);
	enum operation under_way = qp->responder.operation;
	unsigned int right = operations[operation].qp_access;

	if (!operations[operation].execute || packet_has(packet, HAS_IETH))
		return invalid(fault, FAULT(UNKNOWN_OPCODE, packet->opcode, 0));
	if (under_way != (packet_has(packet, IS_FIRST) ? OPERATION_UNKNOWN : operation))
		return invalid(fault, FAULT(BAD_SEQUENCE, packet->opcode, under_way));
	if (!payload_suits_mtu(qp, packet))
		return invalid(fault, FAULT(BAD_PAYLOAD_LENGTH, packet->payload_length, qp->mtu));
	if (packet->dma_length > MAX_MESSAGE_LENGTH)
		return invalid(fault,
			       FAULT(MESSAGE_TOO_LONG, packet->dma_length, MAX_MESSAGE_LENGTH));
	if (right & ~qp->attr.qp_access_flags)
		return invalid(fault, FAULT(QP_ACCESS, qp->attr.qp_access_flags, right));
	return operations[operation].execute(qp, packet, fault);
}

static void end_message(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;

	if (responder->holds_receive)
		qp_complete_receive(qp, packet,
				    (struct ibv_wc){ .byte_len = responder->offset,
						     .src_qp = qp->route.dest_qp });
	responder->operation = OPERATION_UNKNOWN;
	responder->offset = 0;
	responder->msn = psn_add(responder->msn, 1);
}

static void accept_request(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	enum operation operation = packet_operation(packet);
	uint32_t psns =
		operation == OPERATION_READ ? message_packets(packet->dma_length, qp->mtu) : 1;

	responder->expected_psn = psn_add(packet->psn, psns);
	responder->has_executed = true;
	responder->awaits_retry = false;
	responder->operation = operation;
	responder->offset += packet->payload_length;
	if (packet_has(packet, IS_LAST))
		end_message(qp, packet);
	if (packet->ack_request && !operations[operation].is_answered)
		answer_ack(qp, packet->psn);
}

static void reject_request(struct qp *qp, const struct packet *packet, enum outcome outcome,
			   struct fault fault)
{
	OBSERVE(qp_observer(qp), EVENT_REJECTED, .qpn = qp_number(qp), .packet = packet,
		.fault = fault);
	answer_nak(qp, AETH_NAK | rejections[outcome].nak, packet->psn);
	if (qp->responder.holds_receive && rejections[outcome].receive_status)
		qp_fail_receive(qp, rejections[outcome].receive_status, fault);
	else
		qp_raise(qp, rejections[outcome].event);
	qp_fail(qp);
}

static void take_duplicate(struct qp *qp, const struct packet *packet)
{
	const struct responder *responder = &qp->responder;

	qp_drop(qp, packet, FAULT(DUPLICATE, packet->psn, responder->expected_psn));
	if (operations[packet_operation(packet)].is_answered)
		answer_again(qp, packet);
	else if (!responder->ack.owed)
		/* The ACK names the last PSN executed, unless there is none: sq_psn is behind. */
		answer_ack(qp, responder->has_executed ? psn_add(responder->expected_psn, PSN_MASK)
						       : packet->psn);
}

static void ask_for_retry(struct qp *qp, uint8_t syndrome)
{
	qp->responder.awaits_retry = true;
	answer_nak(qp, syndrome, qp->responder.expected_psn);
}

static void take_expected(struct qp *qp, const struct packet *packet)
{
	struct fault fault;
	enum outcome outcome = execute(qp, packet, &fault);

	if (outcome == EXECUTED) {
		accept_request(qp, packet);
	} else if (outcome == NOT_READY) {
		qp_drop(qp, packet, FAULT(NO_RECEIVE, qp->rq.taken, qp->rq.posted));
		ask_for_retry(qp, AETH_RNR_NAK | qp->attr.min_rnr_timer);
	} else {
		reject_request(qp, packet, outcome, fault);
	}
}

void responder_receive(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	int32_t ahead = psn_offset(responder->expected_psn, packet->psn);

	if (!responder->has_heard && qp_state(qp) == IBV_QPS_RTR)
		qp_raise(qp, IBV_EVENT_COMM_EST);
	responder->has_heard = true;

	if (!ahead) {
		take_expected(qp, packet);
	} else if (ahead < 0) {
		take_duplicate(qp, packet);
	} else {
		qp_drop(qp, packet, FAULT(PSN_AHEAD, packet->psn, responder->expected_psn));
		if (!responder->awaits_retry)
			ask_for_retry(qp, AETH_NAK | NAK_PSN_SEQUENCE);
	}
}

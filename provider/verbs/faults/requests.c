/* The rules that rewrite a work request, or choose its status. */
#include "provider/verbs/faults/state.h"

#include <inttypes.h>

#include "provider/os/clock.h"
#include "provider/text/names.h"

static struct occasion occasion_of(struct faults *faults, const struct qp *qp, unsigned int topic)
{
	return (struct occasion){ .now = clock_now(),
				  .topic = topic,
				  .qpn = qp_number(qp),
				  .nth_qp = record_of(faults, qp_number(qp))->nth };
}

static struct fault fault_of(const struct booked_rule *booked)
{
	return (struct fault){ .cause = CAUSE_INJECTED, .field = booked->text };
}

static struct ibv_send_wr rewritten(const struct rule *rule, struct ibv_send_wr wr)
{
	if (rule_has(rule, KEY_OPCODE))
		wr.opcode = (enum ibv_wr_opcode)rule->values[KEY_OPCODE];
	if (rule_has(rule, KEY_WR_ID))
		wr.wr_id = rule->values[KEY_WR_ID];
	if (rule_has(rule, KEY_NUM_SGE) && wr.num_sge > 0)
		wr.num_sge = (int)min_u64(rule->values[KEY_NUM_SGE], (uint64_t)wr.num_sge);
	return wr;
}

/* Observers hear of the request as the program posted it, and from then on as the device has it. */
static int post_rewritten(struct qp *qp, const struct ibv_send_wr *wr,
			  const struct booked_rule *booked)
{
	struct ibv_send_wr changed = rewritten(&booked->rule, *wr);
	struct observer *observer = qp_observer(qp);
	unsigned int wanted = observer->wanted;
	int error;

	faults_announce(booked,
			"QP 0x%06x wr_id %" PRIu64 " %s reached the device as wr_id %" PRIu64 " %s",
			qp_number(qp), wr->wr_id, wr_opcode_name(wr->opcode), changed.wr_id,
			wr_opcode_name(changed.opcode));
	observer->wanted &= ~BIT(EVENT_POSTED_SEND);
	error = qp_post_send(qp, &changed);
	observer->wanted = wanted;
	if (!error)
		OBSERVE(observer, EVENT_POSTED_SEND, .qpn = qp_number(qp), .wr_id = wr->wr_id,
			.opcode = (int)wr->opcode,
			.length = (uint32_t)sges_length(wr->sg_list, (uint32_t)wr->num_sge));
	return error;
}

int faults_post_send(struct device *device, struct qp *qp, const struct ibv_send_wr *wr)
{
	const struct request_kind *kind = request_kind_of(wr->opcode);
	struct faults *faults = device->faults;
	const struct booked_rule *booked = NULL;
	struct occasion occasion;
	int error;

	/* A request that fails by itself is left to do so. */
	if (!(faults->book->actions & REQUEST_ACTIONS) || !kind ||
	    !(kind->services & BIT(qp->service)) || qp_state(qp) >= IBV_QPS_SQE)
		return qp_post_send(qp, wr);
	error = qp_check_send(qp, wr, 0);
	if (error)
		return error;
	occasion = occasion_of(faults, qp, TOPIC_REQUEST + kind->operation);
	/* A local request leaves the fields unset that another opcode would read. */
	if (kind->operation != OPERATION_UNKNOWN)
		booked = rulebook_ask(faults->book, ACTION_REWRITE, &occasion);
	error = booked ? post_rewritten(qp, wr, booked) : qp_post_send(qp, wr);
	booked = error ? NULL : rulebook_ask(faults->book, ACTION_COMPLETE, &occasion);
	if (booked) {
		struct work_request *request = send_queue_at(&qp->sq, qp->sq.posted - 1);

		request->doom = (enum ibv_wc_status)booked->rule.values[KEY_STATUS];
		request->fault = fault_of(booked);
	}
	return error;
}

static bool begins_a_receive(const struct qp *qp, const struct packet *packet)
{
	return packet_operation(packet) == OPERATION_SEND && packet_has(packet, IS_FIRST) &&
	       opcode_service(packet->opcode) == qp->service && qp->receive_cq &&
	       qp_state(qp) >= IBV_QPS_RTR && qp_state(qp) != IBV_QPS_ERR &&
	       (!qp_is_reliable(qp) || packet->psn == qp->responder.expected_psn);
}

bool requests_fail_receive(struct faults *faults, struct qp *qp, const struct packet *packet)
{
	const struct booked_rule *booked;
	struct occasion occasion;

	if (!(faults->book->actions & BIT(ACTION_COMPLETE)) || !begins_a_receive(qp, packet) ||
	    !qp_take_receive(qp))
		return false;
	occasion = occasion_of(faults, qp, TOPIC_RECEIVE);
	booked = rulebook_ask(faults->book, ACTION_COMPLETE, &occasion);
	if (!booked)
		return false;
	qp_fail_receive(qp, (enum ibv_wc_status)booked->rule.values[KEY_STATUS], fault_of(booked));
	qp_fail(qp);
	return true;
}

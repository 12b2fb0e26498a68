#include "transport/engine/api/injection.h"

#include "transport/engine/qp.h"
#include "transport/engine/scheduler.h"

void qp_doom_last_request(struct qp *qp, enum ibv_wc_status status, struct fault fault)
{
	struct work_request *request = send_queue_at(&qp->sq, qp->sq.posted - 1);

	request->doom = status;
	request->fault = fault;
}

void qp_hold_requests(struct qp *qp)
{
	list_remove(&qp->requesting);
}

void qp_resume_requests(struct qp *qp)
{
	if (qp->lane && (qp_state(qp) == IBV_QPS_RTS || qp_state(qp) == IBV_QPS_SQD))
		schedule_requests(qp);
}

static bool begins_a_receive(const struct qp *qp, const struct packet *packet)
{
	return packet_operation(packet) == OPERATION_SEND && packet_has(packet, IS_FIRST) &&
	       opcode_service(packet->opcode) == qp->service && qp->receive_cq &&
	       qp_state(qp) >= IBV_QPS_RTR && qp_state(qp) != IBV_QPS_ERR &&
	       (!qp_is_reliable(qp) || packet->psn == qp->responder.expected_psn);
}

struct qp *engine_take_receive_for(struct engine *engine, const struct packet *packet)
{
	struct qp *qp = qp_find(engine, packet->dest_qp);

	return qp && begins_a_receive(qp, packet) && qp_take_receive(qp) ? qp : NULL;
}

void qp_abort_receive(struct qp *qp, enum ibv_wc_status status, struct fault fault)
{
	qp_fail_receive(qp, status, fault);
	qp_fail(qp);
}

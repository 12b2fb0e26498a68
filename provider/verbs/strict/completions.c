/* Polling: junk goes into the fields of a completion that the specification leaves undefined. */
#include "provider/verbs/strict/checks.h"

#define JUNK UINT32_C(0xdeadbeef)

static void spoil_source(struct ibv_wc *wc)
{
	wc->src_qp = JUNK;
	wc->slid = (uint16_t)JUNK;
	wc->sl = wc->dlid_path_bits = (uint8_t)JUNK;
}

/* The opcode is the most misleading one. */
static void spoil_failure(struct ibv_wc *wc, bool is_send)
{
	wc->opcode = is_send ? IBV_WC_RECV : IBV_WC_SEND;
	wc->byte_len = wc->imm_data = wc->wc_flags = JUNK;
	wc->pkey_index = (uint16_t)JUNK;
	spoil_source(wc);
}

static bool brings_data(const struct ibv_wc *wc)
{
	return wc->opcode & IBV_WC_RECV || wc->opcode == IBV_WC_RDMA_READ ||
	       wc->opcode == IBV_WC_COMP_SWAP || wc->opcode == IBV_WC_FETCH_ADD;
}

static void spoil_success(struct ibv_wc *wc)
{
	if (!brings_data(wc))
		wc->byte_len = JUNK;
	if (!(wc->wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV)))
		wc->imm_data = JUNK;
	/* Only a datagram has a source, and only QP1 a P_Key index. */
	if (!(wc->wc_flags & IBV_WC_GRH))
		spoil_source(wc);
	wc->pkey_index = (uint16_t)JUNK;
}

int strict_poll_entry(struct verbs_cq *cq, struct cqe *cqe)
{
	struct device *device = cq->object.context->device;
	int count = cq_poll_entry(cq->cq, cqe);
	struct qp *qp = count > 0 ? qp_find(&device->engine, cqe->wc.qp_num) : NULL;
	bool is_send = qp && cqe->room == &qp->sq.room;

	cq->strict.was_seen_empty = !count;
	if (count <= 0)
		return count;
	if (is_send)
		buffers_note_polled(device, qp);
	if (cqe->wc.status != IBV_WC_SUCCESS) {
		requests_check_failed(device, &cqe->wc);
		spoil_failure(&cqe->wc, is_send);
		return count;
	}
	/* Those of an SRQ were never promised. */
	if (is_send || (qp && cqe->room == &qp->rq.room))
		cq->strict.promised -= cq->strict.promised > 0;
	if (brings_data(&cqe->wc))
		buffers_note_reply(device, NULL);
	spoil_success(&cqe->wc);
	return count;
}

int strict_poll(struct verbs_cq *cq, int most, struct ibv_wc *completions)
{
	struct cqe cqe;
	int given = 0;
	int result = 0;

	while (given < most && (result = strict_poll_entry(cq, &cqe)) > 0)
		completions[given++] = cqe.wc;
	return result < 0 ? result : given;
}

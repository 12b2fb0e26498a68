/* Posting work, and looking at what came of it. */
#include <errno.h>

#include "tools/conform/driver/driver.h"

int store_word(struct driver *driver, const struct step *step, struct step *reply)
{
	uint64_t word = step_get(step, FIELD_WORD);

	memcpy(driver->buffer + step_get(step, FIELD_AT), &word, sizeof(word));
	return 0;
}

/* Cuts the range into adjoining entries. An empty one has none, since a length of 0 is 2 GiB. */
static int fill_sges(const struct driver *driver, const struct step *step, struct ibv_sge *sges)
{
	uintptr_t start = (uintptr_t)driver->buffer + step_get(step, FIELD_AT);
	uint32_t length = step_get(step, FIELD_LEN), key = driver->made.lkey;
	uint32_t count = min_u64(step_get(step, FIELD_SGES), length);

	for (uint32_t i = 0; i < count; i++) {
		uint32_t offset = length * i / count, end = length * (i + 1) / count;

		sges[i] = (struct ibv_sge){ start + offset, end - offset,
					    step_get(step, FIELD_BAD_KEY) ? spoil_key(key) : key };
	}
	return (int)count;
}

int post_receive(struct driver *driver, const struct step *step, struct step *reply)
{
	struct ibv_sge sges[MAX_SGES];
	struct ibv_recv_wr *bad, request = { .wr_id = step_get(step, FIELD_ID),
					     .sg_list = sges,
					     .num_sge = fill_sges(driver, step, sges) };

	return -(driver->made.srq ? ibv_post_srq_recv(driver->made.srq, &request, &bad)
				  : ibv_post_recv(driver->made.qp, &request, &bad));
}

static void aim_request(const struct objects *made, const struct step *step,
			struct ibv_send_wr *request)
{
	bool swaps = request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;

	if (made->ah) {
		request->wr.ud.ah = made->ah;
		request->wr.ud.remote_qpn = step_get(&made->setup, FIELD_QPN);
		request->wr.ud.remote_qkey = step_get(step, FIELD_QKEY);
	} else if (swaps || request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		request->wr.atomic.remote_addr = step_get(step, FIELD_ADDR);
		request->wr.atomic.rkey = step_get(step, FIELD_RKEY);
		request->wr.atomic.compare_add =
			step_get(step, swaps ? FIELD_COMPARE : FIELD_OPERAND);
		request->wr.atomic.swap = swaps ? step_get(step, FIELD_OPERAND) : 0;
	} else {
		request->wr.rdma.remote_addr = step_get(step, FIELD_ADDR);
		request->wr.rdma.rkey = step_get(step, FIELD_RKEY);
	}
}

int post_request(struct driver *driver, const struct step *step, struct step *reply)
{
	struct ibv_sge sges[MAX_SGES];
	struct ibv_send_wr *bad;
	struct ibv_send_wr request = {
		.wr_id = step_get(step, FIELD_ID),
		.sg_list = sges,
		.num_sge = fill_sges(driver, step, sges),
		.opcode = step_get(step, FIELD_REQUEST),
		.send_flags = (step_get(step, FIELD_UNSIGNALED) ? 0 : IBV_SEND_SIGNALED) |
			      (step_get(step, FIELD_SOLICITED) ? IBV_SEND_SOLICITED : 0) |
			      (step_get(step, FIELD_FENCE) ? IBV_SEND_FENCE : 0) |
			      (step_get(step, FIELD_INLINE) ? IBV_SEND_INLINE : 0),
		.imm_data = htobe32(step_get(step, FIELD_IMM)),
	};

	if (request.opcode == IBV_WR_SEND_WITH_INV)
		request.invalidate_rkey = step_get(step, FIELD_INVALIDATE);
	aim_request(&driver->made, step, &request);
	return -ibv_post_send(driver->made.qp, &request, &bad);
}

int poll_completion(struct driver *driver, const struct step *step, struct step *reply)
{
	struct ibv_wc wc;
	int count = ibv_poll_cq(driver->made.cq, 1, &wc);

	reply->verb = count ? VERB_COMPLETION : VERB_NOTHING;
	if (count <= 0)
		return count ? -EIO : 0;
	step_set(reply, FIELD_STATUS, wc.status);
	step_set(reply, FIELD_ID, wc.wr_id);
	if (wc.status)
		return 0;
	step_set(reply, FIELD_COMPLETION, wc.opcode);
	step_set(reply, FIELD_LEN, wc.byte_len);
	if (wc.wc_flags & IBV_WC_WITH_IMM)
		step_set(reply, FIELD_IMM, be32toh(wc.imm_data));
	if (wc.wc_flags & IBV_WC_WITH_INV)
		step_set(reply, FIELD_INVALIDATE, wc.invalidated_rkey);
	if (wc.wc_flags & IBV_WC_GRH)
		step_set(reply, FIELD_GRH, 1);
	if (driver->made.ah && wc.opcode & IBV_WC_RECV)
		step_set(reply, FIELD_SRC, wc.src_qp);
	return 0;
}

int poll_event(struct driver *driver, const struct step *step, struct step *reply)
{
	struct ibv_async_event event;

	reply->verb = VERB_NOTHING;
	if (ibv_get_async_event(driver->context, &event))
		return errno == EAGAIN ? 0 : -EIO;
	reply->verb = VERB_EVENT;
	step_set(reply, FIELD_EVENT, event.event_type);
	ibv_ack_async_event(&event);
	return 0;
}

int query_state(struct driver *driver, const struct step *step, struct step *reply)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	int error = ibv_query_qp(driver->made.qp, &attr, IBV_QP_STATE, &init);

	reply->verb = VERB_STATE;
	if (!error)
		step_set(reply, FIELD_STATE, attr.qp_state);
	return -error;
}

/* The reply is the question made true: with the word that is there, or the length that matches. */
int inspect_memory(struct driver *driver, const struct step *step, struct step *reply)
{
	uint64_t at = step_get(step, FIELD_AT), from = step_get(step, FIELD_FROM), same = 0, word;
	const uint8_t *bytes = driver->buffer + at;

	*reply = *step;
	if (step_has(step, FIELD_WORD)) {
		memcpy(&word, bytes, sizeof(word));
		step_set(reply, FIELD_WORD, word);
		return 0;
	}
	while (same < step_get(step, FIELD_LEN) &&
	       bytes[same] == (step_has(step, FIELD_FROM) ? tester_pattern(from + same)
							  : device_pattern(at + same)))
		same++;
	step_set(reply, FIELD_LEN, same);
	return 0;
}

/* Work requests with fields that are unset or stale, and wr_ids that point at what is gone. */
#include <stdlib.h>

#include "provider/instruments/strict/checks.h"

#define KNOWN_SEND_FLAGS \
	(IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE | \
	 IBV_SEND_IP_CSUM)
/* A smaller wr_id is likelier to be a counter than an address. */
#define LOWEST_POINTER (UINT64_C(1) << 32)

/* How both kinds of request begin. */
struct request_head {
	uint64_t wr_id;
	const void *next;
};

_Static_assert(offsetof(struct ibv_send_wr, next) == offsetof(struct request_head, next) &&
		       offsetof(struct ibv_recv_wr, next) == offsetof(struct request_head, next),
	       "one walk must do for both kinds of list");

static void report_request(struct strict *strict, uint32_t qpn, uint64_t wr_id,
			   const struct line *what)
{
	struct line line = { 0 };

	if (qpn)
		line_add(&line, "QP 0x%06x ", qpn);
	line_add(&line, "wr_id %s %s", wr_id_words(wr_id).text, what->text);
	report(strict, CHECK_STALE_REQUEST, post_site(strict), &line);
}

/* Finds a loop by Brent's method. */
static bool check_links(struct strict *strict, uint32_t qpn, const void *head)
{
	struct memory *memory = strict->memory;
	const void *mark = head;
	struct request_head link, next;

	memcpy(&link, head, sizeof(link));
	for (uint64_t steps = 1; link.next; steps++, link = next) {
		if (link.next == mark ||
		    !memory->ops->read(memory, &next, (uintptr_t)link.next, sizeof(next))) {
			struct line line = { 0 };

			line_add(&line, "has next %p, which %s.", link.next,
				 link.next == mark ? "makes the list a loop" : "is not mapped");
			report_request(strict, qpn, link.wr_id, &line);
			return false;
		}
		if (!(steps & (steps - 1)))
			mark = link.next;
	}
	return true;
}

static uint64_t buffer_of(const struct ibv_send_wr *wr)
{
	return operation_of(wr->opcode) != OPERATION_UNKNOWN && wr->num_sge > 0 && wr->sg_list
		       ? wr->sg_list->addr
		       : 0;
}

/*
 * Posting a whole list again is common, and so is a constant flag WRITE behind each new one. What
 * tells of a stale `next` is an old message, or an old signalled request, behind a new head.
 */
static bool is_left_over(const struct strict *strict, const struct qp_view *qp,
			 const struct ibv_send_wr *head, const struct ibv_send_wr *wr)
{
	const struct recent_post *recent = strict_qp_of(strict, qp)->recent;

	if (!wr->wr_id || wr->wr_id == head->wr_id || !buffer_of(wr) ||
	    (wr->opcode == IBV_WR_RDMA_WRITE && !(wr->send_flags & IBV_SEND_SIGNALED)))
		return false;
	for (const struct recent_post *post = recent; post < recent + RECENT_POSTS; post++)
		if (post->wr_id == wr->wr_id && post->address == buffer_of(wr) &&
		    post->head_wr_id != head->wr_id && (int32_t)(post->number - qp->polled) >= 0 &&
		    (int32_t)(post->number - qp->posted) < 0)
			return true;
	return false;
}

static void check_send(struct strict *strict, const struct qp_view *qp,
		       const struct ibv_send_wr *head, const struct ibv_send_wr *wr)
{
	struct line line;

	line.length = 0;
	if (wr->send_flags & ~KNOWN_SEND_FLAGS)
		line_add(&line, "has send_flags 0x%x, of which 0x%x mean nothing.", wr->send_flags,
			 wr->send_flags & ~KNOWN_SEND_FLAGS);
	else if (is_left_over(strict, qp, head, wr))
		line_add(&line,
			 "is already in the queue with the same buffer (0x%" PRIx64
			 "), and this call posts it again behind wr_id %s.",
			 buffer_of(wr), wr_id_words(head->wr_id).text);
	if (line.length)
		report_request(strict, qp->number, wr->wr_id, &line);
}

static void check_sends(struct strict *strict, const struct qp_view *qp,
			const struct ibv_send_wr *list)
{
	struct strict_qp *state = strict_qp_of(strict, qp);
	uint32_t number = qp->posted;

	if (!list || !qp->send_cq || qp->state != IBV_QPS_RTS ||
	    !check_links(strict, qp->number, list))
		return;
	if (!state->recent)
		state->recent = calloc(RECENT_POSTS, sizeof(*state->recent));
	for (const struct ibv_send_wr *wr = list; state->recent && wr; wr = wr->next, number++) {
		check_send(strict, qp, list, wr);
		state->recent[number % RECENT_POSTS] =
			(struct recent_post){ wr->wr_id, buffer_of(wr), list->wr_id, number };
	}
}

void requests_check_sends(struct instrument *self, struct qp *qp, const struct ibv_send_wr *list)
{
	struct qp_view view = qp_view(qp);

	strict_of(self)->has_post_site = false;
	check_sends(strict_of(self), &view, list);
}

void requests_check_receives(struct instrument *self, uint32_t qpn, const struct ibv_recv_wr *list)
{
	strict_of(self)->has_post_site = false;
	if (list)
		check_links(strict_of(self), qpn, list);
}

static struct pointer *pointer_for(struct strict *strict, uint64_t wr_id)
{
	return &strict->pointers[(wr_id * UINT64_C(0x9e3779b97f4a7c15) >> 32) %
				 REMEMBERED_POINTERS];
}

void requests_note_id(struct strict *strict, uint64_t wr_id)
{
	struct pointer *pointer = pointer_for(strict, wr_id);

	if (wr_id >= LOWEST_POINTER && page_is_mapped(wr_id))
		*pointer = (struct pointer){ wr_id, *post_site(strict) };
	else if (pointer->wr_id == wr_id)
		pointer->wr_id = 0;
}

void requests_check_failed(struct strict *strict, const struct ibv_wc *wc)
{
	const struct pointer *pointer = pointer_for(strict, wc->wr_id);
	struct line line = { 0 };

	if (!wc->wr_id || pointer->wr_id != wc->wr_id || page_is_mapped(wc->wr_id))
		return;
	line_add(
		&line,
		"QP 0x%06x wr_id 0x%" PRIx64
		" has completed with status %d. It pointed at memory that has been unmapped since.",
		wc->qp_num, wc->wr_id, wc->status);
	report(strict, CHECK_DANGLING_WR_ID, &pointer->site, &line);
}

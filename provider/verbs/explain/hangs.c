#include "provider/verbs/explain/hangs.h"

#include "provider/os/clock.h"
#include "provider/verbs/call.h"
#include "provider/verbs/explain/wording.h"

void hangs_suspect_cq(struct verbs_cq *cq)
{
	struct device *device = cq->object.context->device;

	cq->armed_at = clock_now();
	list_append_once(&device->suspect_cqs, &cq->suspect);
	if (device->explainer.next_watch == NEVER) {
		device->explainer.next_watch = cq->armed_at + LONG_STALL;
		progress_transmit(device);
	}
}

static void explain_sleeper(struct device *device, struct verbs_cq *cq, uint64_t now)
{
	const struct ibv_wc *oldest = &cq->cq->entries[cq->cq->oldest].wc;
	struct line line = { 0 };

	line_add(&line, "CQ %u is armed, but has held %u completion%s for ", cq->verbs.handle,
		 cq->cq->count, plural(cq->cq->count));
	word_duration(&line, now - cq->armed_at);
	line_add(&line,
		 ". The oldest is QP 0x%06x wr_id %s. Those that were there when it was armed "
		 "raise no event.",
		 oldest->qp_num, wr_id_words(oldest->wr_id).text);
	if (cq->last_polled > 0)
		line_add(&line, " The last poll took %d and left the rest.", cq->last_polled);
	line_add(&line,
		 " After ibv_req_notify_cq, poll until the CQ is empty, and only then sleep.");
	if (device->strict)
		strict_report_sleeper(cq, &line);
	else
		explain(device, mix((uintptr_t)explain_sleeper, cq->last_polled > 0), &line);
}

void hangs_look_at_cqs(struct device *device, uint64_t now)
{
	device->explainer.next_watch = NEVER;
	list_for_each_safe(node, &device->suspect_cqs) {
		struct verbs_cq *cq = container_of(node, struct verbs_cq, suspect);
		bool is_stuck = cq->cq->arming == CQ_ARMED_ANY && cq->cq->count && !cq->cq->overrun;

		if (is_stuck && now < cq->armed_at + LONG_STALL) {
			device->explainer.next_watch =
				min_u64(device->explainer.next_watch, cq->armed_at + LONG_STALL);
			continue;
		}
		if (is_stuck)
			explain_sleeper(device, cq, now);
		list_remove(node);
	}
}

void await_acknowledgements(struct device *device, pthread_mutex_t *mutex, pthread_cond_t *cond,
			    const uint32_t *acknowledged, uint32_t delivered, const char *by)
{
	struct line line = { 0 };
	struct timespec patience;

	clock_gettime(CLOCK_REALTIME, &patience);
	patience.tv_sec += LONG_STALL / SECOND;
	pthread_mutex_lock(mutex);
	while ((int32_t)(delivered - *acknowledged) > 0) {
		if (line.length) {
			pthread_cond_wait(cond, mutex);
		} else if (pthread_cond_timedwait(cond, mutex, &patience)) {
			line_add(&line,
				 "%s is waiting: %u event%s taken, %u acknowledged. Call %s for "
				 "each first.",
				 current_call.verb, delivered, plural(delivered), *acknowledged,
				 by);
			device_lock(device);
			if (device->strict)
				strict_report_blocked_destroy(device, &line);
			else
				explain(device, mix((uintptr_t)by, (uintptr_t)current_call.verb),
					&line);
			device_unlock(device);
		}
	}
	pthread_mutex_unlock(mutex);
}

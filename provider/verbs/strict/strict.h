/*
 * --strict: finds the bugs that hardware lets pass, and acts as the worst lawful NIC. This is what
 * the rest of the provider sees of it. Unless noted, a function needs the device's lock, and
 * `device->strict` not to be NULL.
 */
#pragma once

#include "provider/verbs/strict/site.h"
#include "transport/engine/cq.h"
#include "transport/engine/qp.h"

#define STRICT_EVENTS \
	(BIT(EVENT_POSTED_SEND) | BIT(EVENT_POSTED_RECEIVE) | BIT(EVENT_SENT) | \
	 BIT(EVENT_RECEIVED) | BIT(EVENT_STATE_CHANGED))

struct context;
struct device;
struct strict;
struct verbs_cq;

struct strict_cq {
	struct list link;
	struct site created, armed;
	uint64_t promised; /* no less than the completions that it holds or is yet to get */
	bool is_too_small;
	bool was_seen_empty; /* by the last poll, and not armed since */
};

struct strict_qp {
	/* Watches on send buffers, oldest first, before and after the device has read them. */
	struct list unread, read;
	/* The latest requests, and the first of the list that each was posted in. */
	struct recent_post {
		uint64_t wr_id, address, head_wr_id;
		uint32_t number;
	} * recent;
	struct site created;
};

/* Without the lock, once the engine exists. Does nothing without --strict. */
int strict_open(struct device *device);

/* These three do nothing without --strict. `context` is NULL at the end of the process. */
void strict_close(struct device *device);
void strict_finish(struct device *device, const struct context *context);
void strict_before_fork(struct device *device);

void strict_notice(struct device *device, const struct event *event);

void strict_add_qp(struct strict_qp *qp);
void strict_add_cq(struct device *device, struct strict_cq *cq);

/* Before every post. The list is NULL if it was built with the ibv_wr_ functions. */
void strict_check_sends(struct device *device, struct qp *qp, const struct ibv_send_wr *list);
void strict_check_receives(struct device *device, uint32_t qpn, const struct ibv_recv_wr *list);

/* After a post: whether it has a buffer, which is then not to be read at once. */
bool strict_reads_late(struct device *device);

/* In place of cq_poll and cq_poll_entry. */
int strict_poll(struct verbs_cq *cq, int most, struct ibv_wc *completions);
int strict_poll_entry(struct verbs_cq *cq, struct cqe *cqe);

/* Lets go of the lock for a while. */
void strict_before_arming(struct verbs_cq *cq);

/* These make findings of what the explainer has to say about a hang. */
void strict_report_sleeper(struct verbs_cq *cq, const struct line *line);
void strict_report_blocked_destroy(struct device *device, const struct line *line);

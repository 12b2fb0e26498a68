/* The verbs of completion queues, and their channels. */
#pragma once

#include "provider/verbs/context.h"
#include "transport/engine/cq.h"

struct channel;

struct verbs_cq {
	union {
		struct ibv_cq verbs;
		struct ibv_cq_ex extended;
	};
	struct object object;
	struct cq *cq;
	struct channel *channel;
	uint32_t completion_events; /* delivered or waiting */
	pthread_mutex_t poll_lock;  /* from ibv_start_poll to ibv_end_poll */
	struct cqe current;
	/* To tell when the program has gone to sleep on completions that will wake nobody. */
	struct list suspect;
	uint64_t armed_at;
	int last_polled;
	struct strict_cq strict;
};

/* NULL for NULL. */
static inline struct cq *cq_of(struct ibv_cq *verbs)
{
	return verbs ? container_of(verbs, struct verbs_cq, verbs)->cq : NULL;
}

bool object_is_cq(const struct object *object);

/* For engine_signals. */
void cq_signal(struct engine *engine, void *owner);

/* With the lock. Takes back the events that are unread, and returns how many were read. */
uint32_t cq_withdraw_events(struct verbs_cq *cq);

/* Takes the lock. Returns 1, 0 or a negative errno. */
int cq_poll_one(struct verbs_cq *cq, struct cqe *cqe);

struct ibv_cq *verb_create_cq(struct ibv_context *context, int capacity,
			      struct ibv_comp_channel *channel, int vector);
int verb_destroy_cq(struct ibv_cq *verbs);
int verb_resize_cq(struct ibv_cq *verbs, int capacity);
int verb_poll_cq(struct ibv_cq *verbs, int most, struct ibv_wc *completions);
int verb_req_notify_cq(struct ibv_cq *verbs, int solicited_only);

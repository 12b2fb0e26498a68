#pragma once

#include "transport/engine/engine.h"

struct cqe {
	struct ibv_wc wc;
	uint64_t time;
	/* Polling is what frees a work queue's slots: it adds `slots` to `*room`. */
	uint32_t *room;
	uint32_t slots;
};

enum cq_arming {
	CQ_UNARMED,
	CQ_ARMED_SOLICITED,
	CQ_ARMED_ANY,
};

struct cq {
	struct engine *engine;
	void *owner;
	struct cqe *entries;
	uint32_t capacity, oldest, count;
	uint32_t users;
	enum cq_arming arming;
	bool overrun;
	bool ignores_overrun; /* the oldest completion is overwritten instead */
};

int cq_create(struct engine *engine, int capacity, void *owner, struct cq **created);
int cq_destroy(struct cq *cq);

/* Returns how many completions it gave, or -EOVERFLOW once the CQ has overrun. */
int cq_poll(struct cq *cq, int most, struct ibv_wc *completions);
/* The same for one, with its time. */
int cq_poll_entry(struct cq *cq, struct cqe *cqe);

int cq_resize(struct cq *cq, int capacity);
void cq_arm(struct cq *cq, bool solicited_only);

/* For the engine. Returns false if the completion is lost to an overrun. */
bool cq_push(struct cq *cq, const struct cqe *cqe, bool solicited);

/* Removes the completions of a QP, or of the queue that has `room`. */
void cq_purge(struct cq *cq, uint32_t qpn, const uint32_t *room);

/* A ring of completions. */
#pragma once

#include "transport/engine/engine.h"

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

/* Returns false if the completion is lost to an overrun. */
bool cq_push(struct cq *cq, const struct cqe *cqe, bool solicited);

/* Removes the completions of a QP, or of the queue that has `room`. */
void cq_purge(struct cq *cq, uint32_t qpn, const uint32_t *room);

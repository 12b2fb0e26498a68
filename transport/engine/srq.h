/* Shared receive queues, and the XRC domains in which a request names one by its number. */
#pragma once

#include "transport/engine/cq.h"
#include "transport/engine/receive_queue.h"

struct xrc_domain {
	struct engine *engine;
	uint32_t users;
};

struct srq {
	struct table_entry entry;
	struct receive_queue rq;
	uint32_t limit; /* 0 unless armed */
	uint32_t users;
	void *owner;
	/* For XRC only. */
	struct xrc_domain *domain;
	struct cq *cq;
};

struct srq_config {
	struct ibv_srq_attr attr; /* what was granted is in srq_query's answer */
	struct xrc_domain *domain;
	struct cq *cq;
	void *owner;
};

int srq_create(struct pd *pd, const struct srq_config *config, struct srq **created);
int srq_destroy(struct srq *srq);
int srq_modify(struct srq *srq, const struct ibv_srq_attr *attr, int mask);
void srq_query(const struct srq *srq, struct ibv_srq_attr *attr);

/* Returns NULL unless the number is of an SRQ in that domain. */
struct srq *srq_find(const struct xrc_domain *domain, uint32_t number);

/* A receive has been taken, which may be the one that reaches the limit. */
void srq_note_taken(struct srq *srq);

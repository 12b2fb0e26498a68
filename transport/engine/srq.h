/* Shared receive queues, and the XRC domains in which a request names one by its number. */
#pragma once

#include "transport/engine/cq.h"
#include "transport/engine/receive_queue.h"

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

/* Returns NULL unless the number is of an SRQ in that domain. */
struct srq *srq_find(const struct xrc_domain *domain, uint32_t number);

/* A receive has been taken, which may be the one that reaches the limit. */
void srq_note_taken(struct srq *srq);

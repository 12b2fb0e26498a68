/* SRQs. They start with one slot and grow as they fill, so they are resized in every state. */
#include <errno.h>

#include "tests/sim/sim.h"

void srqs_create(struct node *node)
{
	node->domain.engine = &node->engine;
	for (int role = 0; role < SRQS_PER_NODE; role++) {
		struct sim_srq *srq = &node->srqs[role];
		struct srq_config config = { .attr = { 1, MOST_SGES }, .owner = srq };

		/* One CQ for both, so that a QP's messages are polled in order. */
		if (role >= SRQ_XRC) {
			config.domain = &node->domain;
			config.cq = node->cqs[0].cq;
		}
		srq->size = config.attr.max_wr;
		MUST(srq_create(node->pd, &config, &srq->srq));
	}
}

static uint32_t waiting(const struct sim_srq *srq)
{
	return receive_queue_count(&srq->srq->rq);
}

static void check_limit(const struct sim_srq *srq)
{
	REQUIRE(waiting(srq) >= srq->limit || srq->posted - waiting(srq) == srq->taken_when_armed,
		"an SRQ fell below its limit without an event");
}

void srqs_destroy(struct node *node)
{
	for (struct sim_srq *srq = node->srqs; srq < node->srqs + SRQS_PER_NODE; srq++) {
		check_limit(srq);
		REQUIRE(srq->posted == srq->polled + waiting(srq), "an SRQ has lost a receive");
		MUST(srq_destroy(srq->srq));
	}
}

static void resize(struct sim_srq *srq, uint32_t size)
{
	bool fits = size >= srq->posted - srq->polled && size >= srq->limit;
	int error = srq_modify(srq->srq, &(struct ibv_srq_attr){ .max_wr = size }, IBV_SRQ_MAX_WR);

	REQUIRE(error == (fits ? 0 : -EINVAL), "resizing an SRQ gave %d", error);
	if (fits)
		srq->size = size;
	totals.changes += fits;
}

void srq_post(struct sim_srq *srq, const struct ibv_recv_wr *wr)
{
	check_limit(srq);
	if (srq->posted - srq->polled == srq->size) {
		REQUIRE(receive_queue_post(&srq->srq->rq, 0, wr) == -ENOMEM,
			"an SRQ miscounts its room");
		resize(srq, srq->size + between(1, 8));
	}
	MUST(receive_queue_post(&srq->srq->rq, 0, wr));
	srq->posted++;
}

void srq_change(struct sim_srq *srq)
{
	check_limit(srq);
	resize(srq, between(1, srq->size + 4));
	srq->limit = between(0, srq->size);
	srq->taken_when_armed = srq->posted - waiting(srq);
	MUST(srq_modify(srq->srq, &(struct ibv_srq_attr){ .srq_limit = srq->limit },
			IBV_SRQ_LIMIT));
}

void srq_take_event(struct sim_srq *srq)
{
	REQUIRE(waiting(srq) < srq->limit, "an SRQ event with %u receives and a limit of %u",
		waiting(srq), srq->limit);
	srq->limit = 0;
	totals.srq_limits++;
}

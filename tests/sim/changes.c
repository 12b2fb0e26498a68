/* What a program may do to its objects in the midst of traffic. Only a halt may disturb it. */
#include "tests/sim/sim.h"

uint32_t cq_size_needed(void)
{
	return 2 * MOST_WORK * world.end_count;
}

static void register_again(struct node *node)
{
	struct arena *arena = &node->arena;
	struct region_attr attr = { (uintptr_t)arena->actual, arena->iova, arena->used,
				    arena->region->access ^ IBV_ACCESS_ON_DEMAND };

	MUST(region_change(arena->region, chance(50) ? node->pd : node->parent_domain, &attr));
}

/* As rdma_disconnect does. */
void halt(struct end *end)
{
	const struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	trace("node %td QP %u: halted", end->node - world.nodes, qp_number(end->qp));
	process_drain(end->node);
	end->was_halted = true;
	MUST(qp_modify(end->qp, &attr, IBV_QP_STATE));
	MUST(qp_modify(end->responder, &attr, IBV_QP_STATE));
	process_transmit(end->node);
}

void change_something(struct node *node)
{
	struct end *end = &world.ends[between(0, world.end_count - 1)];

	if (end->node == node && end->kind->is_reliable && chance(2)) {
		halt(end);
		return;
	}
	if (chance(60)) {
		srq_change(&node->srqs[between(0, SRQS_PER_NODE - 1)]);
		return;
	}
	if (chance(50)) {
		register_again(node);
	} else {
		struct cq *cq = node->cqs[between(0, CQS_PER_NODE - 1)].cq;

		MUST(cq_resize(cq, (int)(cq_size_needed() + between(0, 9))));
	}
	totals.changes++;
}

static void move(struct end *end, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = end->attr;

	trace("node %td QP %u: to state %d", end->node - world.nodes, qp_number(end->qp), state);
	attr.qp_state = state;
	attr.en_sqd_async_notify = 1;
	MUST(qp_modify(end->qp, &attr, IBV_QP_STATE | mask));
	process_transmit(end->node);
}

static void resume(struct end *end)
{
	/* The same path again, but the QP leaves its lane and joins it anew. */
	if (end->is_drained && end->kind->is_reliable && chance(50))
		move(end, IBV_QPS_SQD, IBV_QP_AV);
	end->is_paused = end->is_drained = false;
	move(end, IBV_QPS_RTS, 0);
}

void pause_or_resume(struct end *end)
{
	if (qp_state(end->qp) == IBV_QPS_ERR)
		return;
	if (!end->is_paused && end->pauses_left && chance(10)) {
		end->pauses_left--;
		end->is_paused = true;
		end->resume_at = world.net.now + between(1, 300) * MICROSECOND;
		move(end, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY);
	}
	if (!end->is_paused || world.net.now < end->resume_at)
		return;
	/* Now and then it does not wait. */
	if (end->is_drained || chance(2))
		resume(end);
}

uint64_t resume_due(const struct end *end)
{
	return end->is_drained && qp_state(end->qp) == IBV_QPS_SQD ? end->resume_at : NEVER;
}

void note_request_sent(struct end *end, uint64_t wr_id)
{
	REQUIRE(!end->is_drained, "a drained send queue has sent");
	for (unsigned int i = end->begun; i < end->posted; i++)
		if (end->work[i].wr_id == wr_id) {
			REQUIRE(!end->is_paused, "request %u was begun in SQD", i);
			end->begun = i + 1;
			return;
		}
}

void note_drained(struct end *end)
{
	REQUIRE(end->is_paused && !end->is_drained, "SQ_DRAINED, unasked");
	end->is_drained = true;
	totals.drains++;
}

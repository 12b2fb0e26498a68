/* Plays the programs and the engines' drivers, until nothing is left to happen. */
#include <errno.h>

#include "tests/sim/sim.h"

enum {
	MOST_STEPS = 1000000
};

static void address_work(struct end *end, const struct work *work, const struct mistake *mistake,
			 struct ibv_send_wr *wr)
{
	const struct arena *remote = &end->peer->node->arena;
	uint64_t address =
		remote->iova + end->peer->target + work->offset + mistake->address_damage;
	uint32_t rkey = key_for(end, work) ^ mistake->rkey_damage;

	if (work->kind->opcode == IBV_WR_SEND_WITH_INV)
		wr->invalidate_rkey = end->peer->lent[work->generation]->rkey;
	if (work->kind->opcode == WR_FLUSH)
		wr->imm_data = FLUSH_GLOBAL;
	if (is_xrc(end))
		wr->qp_type.xrc.remote_srqn = work->srq->srq->entry.id;
	if (end->kind->is_datagram) {
		wr->wr.ud.ah = &end->ah.verbs;
		wr->wr.ud.remote_qpn = end->attr.dest_qp_num;
		wr->wr.ud.remote_qkey = end->peer->attr.qkey;
	} else if (work->kind->is_atomic) {
		wr->wr.atomic.remote_addr = address;
		wr->wr.atomic.rkey = rkey;
		wr->wr.atomic.compare_add = work->compare_add;
		wr->wr.atomic.swap = work->swap;
	} else {
		wr->wr.rdma.remote_addr = address;
		wr->wr.rdma.rkey = rkey;
	}
}

/* Returns false if the queue is full. */
static bool post_work(struct end *end, const struct work *work)
{
	static const struct mistake none;
	const struct mistake *mistake = work->mistake ? work->mistake : &none;
	const struct arena *arena = &end->node->arena;
	bool is_inline = work->flags & IBV_SEND_INLINE;
	struct ibv_sge sges[MOST_SGES] = { 0 };
	struct ibv_send_wr wr = { .wr_id = work->wr_id,
				  .sg_list = sges,
				  .num_sge = work->local.count,
				  .opcode = work->kind->opcode,
				  .send_flags = work->flags,
				  .imm_data = work->immediate };
	struct named_objects named;
	bool is_full = end->posted - end->completed == end->attr.cap.max_send_wr;

	buffer_to_sges(&work->local, is_inline ? (uintptr_t)arena->actual : arena->iova, sges);
	for (int i = 0; i < wr.num_sge; i++)
		sges[i].lkey ^= mistake->lkey_damage;
	address_work(end, work, mistake, &wr);
	if (work->kind->window_type)
		name_window(end, work, &named, &wr);
	REQUIRE(qp_post_send(end->qp, &wr) == (is_full ? -ENOMEM : 0),
		"the send queue miscounts its room");
	if (is_full)
		return false;
	trace("node %td QP %u: request %u is %s of %u at %u, flags %#x %s", end->node - world.nodes,
	      qp_number(end->qp), end->posted, work->kind->name, work->local.length, work->offset,
	      work->flags, mistake->name ? mistake->name : "");
	if (is_inline)
		buffer_reuse(&work->local);
	return true;
}

/* These two return when they next have something to post. */
static uint64_t post_due_work(struct end *end)
{
	for (; end->posted < end->work_count; end->posted++) {
		if (end->work[end->posted].due > world.net.now)
			return end->work[end->posted].due;
		if (!post_work(end, &end->work[end->posted]))
			break;
	}
	return NEVER;
}

static uint64_t post_due_receives(struct end *end)
{
	for (; end->receives_posted < end->receive_count; end->receives_posted++) {
		const struct planned_receive *receive = &end->receives[end->receives_posted];
		struct ibv_sge sges[MOST_SGES];
		struct ibv_recv_wr wr = { receive->wr_id, NULL, sges, receive->buffer.count };

		if (receive->due > world.net.now)
			return receive->due;
		buffer_to_sges(&receive->buffer, end->node->arena.iova, sges);
		if (receive->work->srq)
			srq_post(receive->work->srq, &wr);
		else
			MUST(qp_post_receive(end->qp, &wr));
	}
	return NEVER;
}

static void drain(struct node *node, struct sim_cq *cq)
{
	struct ibv_wc completions[4];
	bool should_signal = false;
	int count;

	while ((count = cq_poll(cq->cq, (int)between(1, ARRAY_SIZE(completions)), completions)) > 0)
		for (int i = 0; i < count; i++)
			should_signal |= model_take_completion(node, &completions[i]);
	REQUIRE(!count, "a CQ overran");
	REQUIRE(cq->was_signalled == should_signal, "a CQ armed for solicited completions was %s",
		should_signal ? "silent" : "signalled for nothing");
	cq->was_signalled = false;
	cq_arm(cq->cq, true);
}

/* Returns when the node next has something to do. */
static uint64_t step(struct node *node)
{
	uint64_t now = world.net.now, next = NEVER;

	if (engine_deadline(&node->engine) <= now)
		engine_expire(&node->engine, now);
	for (struct sim_cq *cq = node->cqs; cq < node->cqs + CQS_PER_NODE; cq++)
		if (cq->cq->count && chance(50))
			drain(node, cq);
	for (struct end *end = world.ends; end < world.ends + world.end_count; end++)
		if (end->node == node) {
			next = min_u64(next, post_due_receives(end));
			next = min_u64(next, post_due_work(end));
			next = min_u64(next, pause_or_resume(end));
		}
	if (chance(3))
		change_something(node);
	if (engine_transmit(&node->engine, now) == BACKLOG_READY)
		next = now;
	for (struct sim_cq *cq = node->cqs; cq < node->cqs + CQS_PER_NODE; cq++)
		if (cq->cq->count)
			next = min_u64(next, now + 10 * MICROSECOND);
	/* Sending can be what ends a drain. */
	for (struct end *end = world.ends; end < world.ends + world.end_count; end++)
		if (end->is_drained && qp_state(end->qp) == IBV_QPS_SQD)
			next = min_u64(next, max_u64(end->resume_at, now));
	return min_u64(next, engine_deadline(&node->engine));
}

static void flush_everything(void)
{
	const struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	for (struct end *end = world.ends; end < world.ends + world.end_count; end++) {
		REQUIRE(!end->is_paused || end->is_drained || qp_state(end->qp) == IBV_QPS_ERR,
			"a send queue never drained");
		MUST(qp_modify(end->qp, &attr, IBV_QP_STATE));
		MUST(qp_modify(end->responder, &attr, IBV_QP_STATE));
	}
	for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++)
		for (int i = 0; i < CQS_PER_NODE; i++)
			drain(node, &node->cqs[i]);
}

void run(void)
{
	uint64_t next = 0;

	for (unsigned int steps = 0; next != NEVER; steps++) {
		REQUIRE(steps < MOST_STEPS, "livelock");
		/* Being a little late makes packets arrive in batches. */
		simulated_advance(&world.net,
				  max_u64(next, world.net.now) + between(0, 5 * MICROSECOND));
		next = NEVER;
		for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++)
			next = min_u64(next, step(node));
		next = min_u64(next, simulated_deadline(&world.net));
	}
	for (struct end *end = world.ends; end < world.ends + world.end_count; end++)
		REQUIRE(end->completed == end->work_count,
			"deadlock: node %td QP %u has completed %u requests of %u",
			end->node - world.nodes, qp_number(end->qp), end->completed,
			end->work_count);
	flush_everything();
}

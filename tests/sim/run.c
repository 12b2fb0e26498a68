/* Runs the processes and the network until nothing is left to happen. */
#include "tests/sim/sim.h"

enum {
	MOST_STEPS = 1000000
};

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
		program_finish(node);
}

static uint64_t next_event(void)
{
	uint64_t next = simulated_deadline(&world.net);

	for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++)
		next = min_u64(next, process_due(node));
	return next;
}

void run(void)
{
	uint64_t next;

	for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++) {
		process_start(node);
		program_start(node);
	}
	for (unsigned int steps = 0; (next = next_event()) != NEVER; steps++) {
		REQUIRE(steps < MOST_STEPS, "livelock");
		/* Being a little late makes packets arrive in batches. */
		simulated_advance(&world.net,
				  max_u64(next, world.net.now) + between(0, LONGEST_LATENESS));
		for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++)
			process_step(node);
	}
	for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++)
		liveness_check(node, NEVER);
	for (struct end *end = world.ends; end < world.ends + world.end_count; end++)
		REQUIRE(end->completed == end->work_count,
			"deadlock: node %td QP %u has completed %u requests of %u",
			end->node - world.nodes, qp_number(end->qp), end->completed,
			end->work_count);
	flush_everything();
}

/* Makes the engines and the objects that the plan asks for. */
#include "tests/sim/sim.h"

static void signal_completion(struct engine *engine, void *owner)
{
	((struct sim_cq *)owner)->was_signalled = true;
}

static void note_access_error(const struct end *peer)
{
	for (unsigned int i = 0; i < peer->posted; i++)
		if (peer->work[i].mistake && peer->work[i].mistake->status == IBV_WC_REM_ACCESS_ERR)
			return;
	fail("an access error, though the peer made none");
}

static void signal_async(struct engine *engine, enum ibv_event_type type, void *owner)
{
	struct end *end = owner;

	if (type == IBV_EVENT_SRQ_LIMIT_REACHED)
		srq_take_event(owner);
	else if (type == IBV_EVENT_QP_LAST_WQE_REACHED)
		end->last_wqe_events++;
	else if (type == IBV_EVENT_SQ_DRAINED)
		note_drained(end);
	else if (type == IBV_EVENT_QP_ACCESS_ERR)
		note_access_error(end->peer);
	else
		fail("asynchronous event %d", type);
}

static void set_up_node(struct node *node, bool ipv6)
{
	static const struct engine_signals signals = { signal_completion, signal_async };
	struct arena *arena = &node->arena;
	struct region_attr region = { (uintptr_t)arena->actual, arena->iova, arena->used,
				      IBV_ACCESS_LOCAL_WRITE | REMOTE_RIGHTS |
					      ACCESS_FLUSH_GLOBAL };
	struct engine_config config = { &node->port.network, &arena->memory,
					&node->observer,     &signals,
					.mtu = PORT_MTU,     .first_qpn = 16,
					.qpn_count = 1000 };

	address_parse(ipv6 ? "2001:db8::1" : "192.0.2.1", &config.gids[0]);
	config.gids[0].s6_addr[15] += node - world.nodes;
	config.qpn_cursor = chance(50) ? 0 : (uint32_t)random_bits();
	config.key_secret = random_bits();
	node->observer = (struct observer){ ~0U, model_notice };
	simulated_attach(&world.net, &node->port, &config.gids[0], simulated_keep);
	engine_init(&node->engine, &config);
	MUST(pd_create(&node->engine, NULL, &node->pd));
	MUST(region_create(node->pd, &region, &arena->region));
	MUST(pd_create(&node->engine, node->pd, &node->parent_domain));
	region.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
	MUST(region_create(node->pd, &region, &arena->windowed));
	for (struct sim_cq *cq = node->cqs; cq < node->cqs + CQS_PER_NODE; cq++) {
		MUST(cq_create(&node->engine, (int)cq_size_needed(), cq, &cq->cq));
		cq_arm(cq->cq, true);
	}
	srqs_create(node);
}

static void create_qp(struct end *end)
{
	struct qp_config config = { .type = end->kind->type,
				    .srq = end->srq ? end->srq->srq : NULL,
				    .cap = end->attr.cap,
				    .signals_all = end->signals_all,
				    .owner = end };

	config.send_cq = end->node->cqs[between(0, CQS_PER_NODE - 1)].cq;
	config.receive_cq = end->node->cqs[between(0, CQS_PER_NODE - 1)].cq;
	MUST(qp_create(end->node->pd, &config, &end->qp));
	end->responder = end->qp;
	if (is_xrc(end))
		MUST(qp_create_xrc_target(&end->node->domain, end, &end->responder));
	windows_create(end);
}

static void bring_up(const struct end *end, struct qp *qp, const struct qp *other)
{
	struct ibv_qp_attr attr = end->attr;

	attr.dest_qp_num = qp_number(other);
	for (int state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		attr.qp_state = state;
		MUST(qp_modify(qp, &attr, IBV_QP_STATE | end->kind->masks[state]));
	}
}

static void connect_qp(struct end *end)
{
	struct ibv_qp_attr *attr = &end->attr;
	const struct end *peer = end->peer;

	attr->dest_qp_num = qp_number(peer->responder);
	attr->rq_psn = peer->attr.sq_psn;
	attr->max_dest_rd_atomic = peer->attr.max_rd_atomic;
	attr->ah_attr = (struct ibv_ah_attr){ .is_global = 1, .port_num = 1 };
	memcpy(attr->ah_attr.grh.dgid.raw, &peer->node->port.address, sizeof(union ibv_gid));
	MUST(ah_init(&end->ah, end->node->pd, &attr->ah_attr));
	bring_up(end, end->qp, peer->responder);
	if (is_xrc(end))
		bring_up(end, end->responder, peer->qp);
	trace("node %td QP %u: %s to node %td QP %u, MTU %u, %u READs, %u retries, %u requests",
	      end->node - world.nodes, qp_number(end->qp), end->kind->name,
	      peer->node - world.nodes, attr->dest_qp_num, 128U << attr->path_mtu,
	      attr->max_rd_atomic, attr->retry_cnt, end->work_count);
}

void set_up(void)
{
	bool ipv6 = chance(30);

	for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++)
		set_up_node(node, ipv6);
	for (struct end *end = world.ends; end < world.ends + world.end_count; end++)
		create_qp(end);
	for (struct end *end = world.ends; end < world.ends + world.end_count; end++)
		connect_qp(end);
}

void tear_down(void)
{
	for (struct end *end = world.ends; end < world.ends + world.end_count; end++) {
		ah_release(&end->ah);
		windows_destroy(end);
		if (is_xrc(end))
			MUST(qp_destroy(end->responder));
		end->responder = end->qp;
		MUST(qp_destroy(end->qp));
		end->qp = NULL;
	}
	for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++) {
		srqs_destroy(node);
		for (int i = 0; i < CQS_PER_NODE; i++)
			MUST(cq_destroy(node->cqs[i].cq));
		MUST(region_destroy(node->arena.region));
		MUST(region_destroy(node->arena.windowed));
		MUST(pd_destroy(node->parent_domain));
		MUST(pd_destroy(node->pd));
		engine_release(&node->engine);
	}
}

struct end *find_end(const struct node *node, uint32_t qpn)
{
	for (struct end *end = world.ends; end < world.ends + world.end_count; end++)
		if (end->node == node && end->qp &&
		    (qp_number(end->qp) == qpn || qp_number(end->responder) == qpn))
			return end;
	fail("node %td has no QP %u", node - world.nodes, qpn);
}

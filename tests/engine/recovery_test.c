/* Loss recovery between two engines, over a simulated path in virtual time. */
#include "tests/support/suite.h"
#include "transport/engine/qp.h"
#include "transport/link/simulated.h"

enum {
	MOST_QPS = 256,
	MTU = 1024,
	LONGEST_MESSAGE = 256 * MTU,
	TIMEOUT_CODE = 14,
	RETRY_COUNT = 7,
	LINK_WINDOW = 2 << 20,
	CALM_PACKETS = 4096,
};

struct side {
	struct simulated_node node;
	struct engine engine;
	struct pd *pd;
	struct cq *cq;
	struct region *region;
	struct qp *qps[MOST_QPS];
};

/* Each QP keeps `depth` requests posted. */
struct load {
	enum ibv_wr_opcode opcode;
	uint32_t length, qps, depth;
};

struct tally {
	uint64_t packets, repeats; /* a READ request counts as its responses */
	uint64_t retries[CAUSE_COUNT];
};

static struct {
	struct simulated_network net;
	struct side requester, responder;
	struct load load;
	struct tally tally;
	uint32_t first_unsent[MOST_QPS], outstanding[MOST_QPS];
	uint32_t succeeded, failed;
	uint64_t failed_at;
} world;

/* What the packets carry is the simulator's to check. */
static bool read_memory(struct memory *memory, void *to, uint64_t from, size_t length)
{
	memset(to, 0, length);
	return true;
}

static bool write_memory(struct memory *memory, uint64_t to, const void *from, size_t length)
{
	return true;
}

static void ignore_completion(struct engine *engine, void *owner)
{
}

static void ignore_async(struct engine *engine, enum ibv_event_type type, void *owner)
{
}

static void notice(struct observer *observer, const struct event *event)
{
	const struct packet *packet = event->packet;
	uint32_t packets, *first_unsent;

	if (event->kind == EVENT_RETRIED) {
		world.tally.retries[event->fault.cause]++;
		return;
	}
	if (packet_has(packet, IS_RESPONSE))
		return;
	packets = packet_operation(packet) == OPERATION_READ ? packet->dma_length / MTU : 1;
	first_unsent = &world.first_unsent[event->wr_id];
	world.tally.packets += packets;
	if (packet->psn < *first_unsent)
		world.tally.repeats += packets;
	else
		*first_unsent = packet->psn + packets;
}

static void receive(struct simulated_node *node, const struct datagram *datagram)
{
	engine_receive(&container_of(node, struct side, node)->engine, datagram, world.net.now);
}

static void open_side(struct side *side, const char *address)
{
	static const struct memory_ops memory_ops = { read_memory, write_memory };
	static const struct engine_signals signals = { ignore_completion, ignore_async };
	static struct memory memory = { &memory_ops };
	static struct observer observer = { BIT(EVENT_SENT) | BIT(EVENT_RETRIED), notice };
	struct engine_config config = {
		&side->node.network,  &memory, &observer, &signals, .mtu = MTU, .first_qpn = 256,
		.qpn_count = MOST_QPS
	};
	struct region_attr region = { 0, 0, LONGEST_MESSAGE,
				      IBV_ACCESS_LOCAL_WRITE | REMOTE_RIGHTS };
	struct qp_config qp = { IBV_QPT_RC, .cap = { 16, 1, 1, 1 }, .signals_all = true };

	address_parse(address, &config.gids[0]);
	simulated_attach(&world.net, &side->node, &config.gids[0], receive);
	engine_init(&side->engine, &config);
	CHECK_EQUAL(pd_create(&side->engine, NULL, &side->pd), 0);
	CHECK_EQUAL(region_create(side->pd, &region, &side->region), 0);
	CHECK_EQUAL(cq_create(&side->engine, 16 * MOST_QPS, NULL, &side->cq), 0);
	qp.send_cq = qp.receive_cq = side->cq;
	for (uint32_t i = 0; i < world.load.qps; i++)
		CHECK_EQUAL(qp_create(side->pd, &qp, &side->qps[i]), 0);
}

static void close_side(struct side *side)
{
	for (uint32_t i = 0; i < world.load.qps; i++)
		qp_destroy(side->qps[i]);
	region_destroy(side->region);
	cq_destroy(side->cq);
	pd_destroy(side->pd);
	engine_release(&side->engine);
}

static void move(struct qp *qp, struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask)
{
	attr->qp_state = state;
	CHECK_EQUAL(qp_modify(qp, attr, IBV_QP_STATE | mask), 0);
}

static void connect_qp(struct side *side, const struct side *peer, uint32_t index)
{
	struct qp *qp = side->qps[index];
	struct ibv_qp_attr attr = { .path_mtu = IBV_MTU_1024,
				    .dest_qp_num = qp_number(peer->qps[index]),
				    .qp_access_flags = REMOTE_RIGHTS,
				    .ah_attr = { .is_global = 1, .port_num = 1 },
				    .max_rd_atomic = 16,
				    .max_dest_rd_atomic = 16,
				    .port_num = 1,
				    .timeout = TIMEOUT_CODE,
				    .retry_cnt = RETRY_COUNT };

	memcpy(attr.ah_attr.grh.dgid.raw, &peer->node.address, sizeof(union ibv_gid));
	move(qp, &attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	move(qp, &attr, IBV_QPS_RTR,
	     IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	move(qp, &attr, IBV_QPS_RTS,
	     IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
		     IBV_QP_MAX_QP_RD_ATOMIC);
}

/* Ends the world before it, if any. */
static void start(struct simulated_config path, struct load load)
{
	if (world.load.qps) {
		close_side(&world.requester);
		close_side(&world.responder);
		simulated_release(&world.net);
	}
	memset(&world, 0, sizeof(world));
	world.load = load;
	path.lanes = 1;
	simulated_init(&world.net, &path);
	open_side(&world.requester, "192.0.2.1");
	open_side(&world.responder, "192.0.2.2");
	for (uint32_t i = 0; i < load.qps; i++) {
		connect_qp(&world.requester, &world.responder, i);
		connect_qp(&world.responder, &world.requester, i);
	}
}

static void post(uint32_t index)
{
	struct ibv_sge sge = { 0, world.load.length, world.requester.region->lkey };
	struct ibv_send_wr wr = { .wr_id = index,
				  .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = world.load.opcode,
				  .wr.rdma.rkey = world.responder.region->rkey };

	CHECK_EQUAL(qp_post_send(world.requester.qps[index], &wr), 0);
	world.outstanding[index]++;
}

/* Sends what there is to send, and moves on to the next arrival or timer. */
static void step(void)
{
	struct engine *requester = &world.requester.engine;
	uint64_t next;
	struct ibv_wc wc;

	while (engine_transmit(requester, world.net.now) == BACKLOG_READY ||
	       engine_transmit(&world.responder.engine, world.net.now) == BACKLOG_READY)
		continue;
	next = min_u64(simulated_deadline(&world.net), engine_deadline(requester));
	CHECK(next != NEVER);
	simulated_advance(&world.net, max_u64(next, world.net.now));
	engine_expire(requester, world.net.now);
	while (cq_poll(world.requester.cq, 1, &wc) == 1) {
		world.outstanding[wc.wr_id]--;
		world.succeeded += wc.status == IBV_WC_SUCCESS;
		if (wc.status == IBV_WC_SUCCESS || wc.status == IBV_WC_WR_FLUSH_ERR)
			continue;
		CHECK_EQUAL(wc.status, IBV_WC_RETRY_EXC_ERR);
		world.failed++;
		world.failed_at = world.net.now;
	}
}

static void keep_busy(void)
{
	for (uint32_t i = 0; i < world.load.qps; i++)
		while (world.outstanding[i] < world.load.depth &&
		       qp_state(world.requester.qps[i]) == IBV_QPS_RTS)
			post(i);
	step();
}

/* Returns the time that it took. The tally covers just these packets. */
static uint64_t move_packets(uint32_t packets)
{
	uint32_t enough = world.succeeded + packets / (world.load.length / MTU);
	uint64_t began = world.net.now;

	world.tally = (struct tally){ 0 };
	while (world.succeeded < enough)
		keep_busy();
	return world.net.now - began;
}

static void drain(void)
{
	for (uint32_t i = 0; i < world.load.qps; i++)
		while (world.outstanding[i])
			step();
}

/* Until the path counts as lossy, which the first early retry shows. Then the loss ends. */
static void lose_a_burst(void)
{
	world.net.config.loss = 10;
	while (!world.tally.retries[CAUSE_EARLY_RETRY]) {
		CHECK(world.tally.packets < 100000);
		keep_busy();
	}
	world.net.config.loss = 0;
	drain();
	CHECK_EQUAL(world.failed, 0);
}

static const struct load loads[] = {
	{ IBV_WR_RDMA_WRITE, MTU, 1, 1 },      { IBV_WR_RDMA_WRITE, 64 * MTU, 1, 8 },
	{ IBV_WR_RDMA_READ, MTU, 1, 1 },       { IBV_WR_RDMA_READ, 64 * MTU, 1, 8 },
	{ IBV_WR_RDMA_WRITE, 4 * MTU, 64, 2 }, { IBV_WR_RDMA_READ, 4 * MTU, 64, 2 },
};

static const struct load *const one_at_a_time = &loads[0];

TEST(nothing_is_sent_twice_after_a_burst_of_loss)
{
	static const uint64_t microseconds[] = { 50, 300, 2000, 20000 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(microseconds); i++) {
		for (const struct load *load = loads; load < loads + ARRAY_SIZE(loads); load++) {
			/* At 20 ms each way, the ACK timeout comes before any early retry. */
			bool is_far = microseconds[i / 2] == 20000;

			start((struct simulated_config){ .seed = i,
							 .latency =
								 microseconds[i / 2] * MICROSECOND,
							 .window = i % 2 * LINK_WINDOW,
							 .loss = 10 },
			      *load);
			if (is_far)
				move_packets(256);
			else
				lose_a_burst();
			world.net.config.loss = 0;
			drain();
			move_packets(2048);
			CHECK_EQUAL(world.tally.repeats, 0);
			CHECK_EQUAL(world.failed, 0);
		}
	}
}

TEST(early_retries_follow_a_round_trip_that_grows)
{
	for (const struct load *load = loads; load < loads + ARRAY_SIZE(loads); load++) {
		start((struct simulated_config){ .latency = 50 * MICROSECOND }, *load);
		lose_a_burst();
		world.net.config.latency = 2 * MILLISECOND;
		move_packets(512);
		move_packets(2048);
		CHECK(world.tally.repeats * 100 < world.tally.packets);
	}
}

/* Returns how long one request takes whose first packet is lost. */
static uint64_t lose_one(void)
{
	uint64_t began = world.net.now;

	post(0);
	world.net.config.loss = 100;
	engine_transmit(&world.requester.engine, began);
	world.net.config.loss = 0;
	drain();
	return world.net.now - began;
}

TEST(retries_come_early_only_while_the_path_keeps_losing)
{
	uint64_t rtt = 4 * MILLISECOND, by_timeout = timeout_delay(TIMEOUT_CODE) + rtt;

	start((struct simulated_config){ .latency = rtt / 2 }, *one_at_a_time);
	move_packets(50);
	for (int i = 0; i < 4; i++)
		CHECK_EQUAL(lose_one(), by_timeout);
	for (int i = 0; i < 4; i++) {
		CHECK_EQUAL(lose_one(), 3 * rtt);
		move_packets(CALM_PACKETS / 2);
	}
	move_packets(CALM_PACKETS / 2);
	CHECK_EQUAL(lose_one(), by_timeout);
}

TEST(early_retries_neither_hasten_nor_delay_the_failure)
{
	uint64_t began;

	start((struct simulated_config){ .latency = 50 * MICROSECOND }, *one_at_a_time);
	lose_a_burst();
	move_packets(50);
	world.net.config.loss = 100;
	began = world.net.now;
	post(0);
	drain();
	CHECK(world.tally.retries[CAUSE_EARLY_RETRY] >= RETRY_COUNT);
	CHECK_EQUAL(world.tally.retries[CAUSE_TIMEOUT], RETRY_COUNT);
	CHECK_EQUAL(world.failed_at - began, (RETRY_COUNT + 1) * timeout_delay(TIMEOUT_CODE));
}

TEST(a_qp_whose_peer_is_gone_does_not_hold_the_others_up)
{
	start((struct simulated_config){ .latency = 50 * MICROSECOND },
	      (struct load){ IBV_WR_RDMA_WRITE, 64 * MTU, 2, 4 });
	lose_a_burst();
	qp_fail(world.responder.qps[0]);
	CHECK(move_packets(1024) < timeout_delay(TIMEOUT_CODE) / 4);
}

TEST(late_answers_do_not_keep_a_path_lossy)
{
	uint64_t latency = 500 * MICROSECOND;

	start((struct simulated_config){ .latency = latency }, *one_at_a_time);
	lose_a_burst();
	for (int i = 0; i < 4; i++) {
		move_packets(CALM_PACKETS / 4);
		/* One request is so late that its early retry overtakes it. */
		world.net.config.latency = 6 * latency;
		post(0);
		engine_transmit(&world.requester.engine, world.net.now);
		world.net.config.latency = latency;
		move_packets(1);
		/* The first teaches it to wait longer. */
		CHECK_EQUAL(world.tally.retries[CAUSE_EARLY_RETRY], i == 0);
	}
	CHECK_EQUAL(lose_one(), timeout_delay(TIMEOUT_CODE) + 2 * latency);
}

TEST(many_qps_all_get_through_a_narrow_port)
{
	static const struct load bursts[] = {
		{ IBV_WR_RDMA_WRITE, 256 * MTU, 48, 1 },
		{ IBV_WR_RDMA_READ, 256 * MTU, 48, 1 },
		{ IBV_WR_RDMA_WRITE, 4 * MTU, MOST_QPS, 8 },
		{ IBV_WR_RDMA_READ, 4 * MTU, MOST_QPS, 8 },
	};
	uint64_t rate = 50000000 / 8;

	for (const struct load *load = bursts; load < bursts + ARRAY_SIZE(bursts); load++) {
		uint64_t bytes = (uint64_t)load->length * load->qps * load->depth;

		start((struct simulated_config){ .latency = 50 * MICROSECOND,
						 .window = LINK_WINDOW,
						 .rate = rate,
						 .queue = 32 << 10 },
		      *load);
		keep_busy();
		drain();
		CHECK(world.net.totals.overflowed);
		CHECK_EQUAL(world.failed, 0);
		CHECK(world.net.now < 3 * bytes * SECOND / rate / 2);
	}
}

/* Nearly every request is sent twice here, so that Karn's rule leaves few measurements. */
TEST(heavy_loss_does_not_put_early_retries_off)
{
	start((struct simulated_config){ .latency = 20 * MICROSECOND },
	      (struct load){ IBV_WR_RDMA_READ, 64 * MTU, 1, 16 });
	lose_a_burst();
	world.net.config.loss = 5;
	move_packets(CALM_PACKETS);
	CHECK(move_packets(30000) < 400 * MILLISECOND);
}

TEST(steady_loss_costs_round_trips_and_no_timeouts)
{
	for (const struct load *load = loads; load < loads + ARRAY_SIZE(loads); load++) {
		start((struct simulated_config){ .latency = 500 * MICROSECOND,
						 .window = LINK_WINDOW },
		      *load);
		lose_a_burst();
		world.net.config.loss = 1;
		move_packets(2 * CALM_PACKETS);
		CHECK_EQUAL(world.tally.retries[CAUSE_TIMEOUT], 0);
		CHECK(world.tally.repeats * 2 < world.tally.packets);
	}
}

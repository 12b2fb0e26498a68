/* Any packets, among any work, on live QPs of every type. None may reach memory that it should not.
 */
#include "tests/fuzz/sink.h"
#include "transport/engine/route.h"
#include "transport/engine/scheduler.h"

enum {
	SIZE = 0x2000,
	DEPTH = 8,
	QKEY = 7
};

/* Regions lie at 0x10000 times their number, from 1. Local SGEs use only their first halves. */
enum {
	OPEN,
	READABLE,
	LOCAL,
	FOREIGN,
	REGIONS
};
static const unsigned int rights[REGIONS] = {
	[OPEN] = IBV_ACCESS_LOCAL_WRITE | REMOTE_RIGHTS | IBV_ACCESS_MW_BIND | ACCESS_FLUSH_GLOBAL,
	[READABLE] = IBV_ACCESS_REMOTE_READ,
	[LOCAL] = IBV_ACCESS_LOCAL_WRITE,
	[FOREIGN] = IBV_ACCESS_LOCAL_WRITE | REMOTE_RIGHTS,
};
static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_RC,	IBV_QPT_UC,
					  IBV_QPT_UD, IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV };

static struct {
	struct sink sink;
	struct engine engine;
	struct in6_addr ours, theirs;
	struct pd *pd, *other_pd;
	struct region *regions[REGIONS], *window;
	struct cq *cq;
	struct xrc_domain domain;
	struct srq *srq, *xrc_srq;
	struct ah ah;
	struct qp *qps[ARRAY_SIZE(types)];
	uint64_t now;
} world;

static uint64_t base_of(uint32_t region)
{
	return (region + 1) * UINT64_C(0x10000);
}

static bool is_within(uint64_t address, size_t length, uint32_t region, uint64_t size)
{
	return world.regions[region] && address >= base_of(region) && length <= size &&
	       address - base_of(region) <= size - length;
}

static bool may_write(struct memory *memory, uint64_t to, const void *from, size_t length)
{
	static uint8_t scratch[MAX_PAYLOAD_LENGTH];

	REQUIRE(is_within(to, length, OPEN, SIZE) || is_within(to, length, LOCAL, SIZE / 2));
	memcpy(scratch, from, length);
	return true;
}

static bool may_read(struct memory *memory, void *to, uint64_t from, size_t length)
{
	REQUIRE(is_within(from, length, OPEN, SIZE) || is_within(from, length, READABLE, SIZE) ||
		is_within(from, length, LOCAL, SIZE / 2));
	memset(to, 0, length);
	return true;
}

static bool may_modify(struct memory *memory, uint64_t at, const struct atomic_request *request,
		       uint64_t *original)
{
	REQUIRE(is_within(at, sizeof(*original), OPEN, SIZE) && !(at % sizeof(*original)));
	*original = 0;
	return true;
}

static void on_completion(struct engine *engine, void *owner)
{
}

static void on_event(struct engine *engine, enum ibv_event_type type, void *owner)
{
}

static void connect_qp(struct qp *qp, struct input *input)
{
	const int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	const int responder = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	const int requester =
		IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	bool is_ud = qp->service == SERVICE_UD;
	uint32_t choices = take(input, 1);
	struct ibv_qp_attr attr = { .path_mtu = IBV_MTU_256,
				    .qkey = QKEY,
				    .dest_qp_num = 5,
				    .qp_access_flags = REMOTE_RIGHTS,
				    .ah_attr = { .is_global = 1, .port_num = 1 },
				    .port_num = 1,
				    .timeout = 14,
				    .retry_cnt = 7,
				    .rnr_retry = 2 };

	memcpy(attr.ah_attr.grh.dgid.raw, &world.theirs, sizeof(world.theirs));
	attr.rq_psn = attr.sq_psn = choices & 1 ? PSN_MASK - 2 : 0;
	attr.max_rd_atomic = attr.max_dest_rd_atomic = choices & 2 ? 2 : OWN_LIMITS.max_qp_rd_atom;
	REQUIRE(!qp_modify(qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_INIT;
	REQUIRE(!qp_modify(qp, &attr,
			   IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				   (is_ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS)));
	attr.qp_state = IBV_QPS_RTR;
	REQUIRE(!qp_modify(qp, &attr,
			   IBV_QP_STATE | (is_ud ? 0 : path) |
				   (qp_is_reliable(qp) ? responder : 0)));
	attr.qp_state = IBV_QPS_RTS;
	REQUIRE(!qp_modify(qp, &attr,
			   IBV_QP_STATE | IBV_QP_SQ_PSN | (qp_is_reliable(qp) ? requester : 0)));
}

static void create_objects(struct input *input)
{
	struct ibv_ah_attr path = { .is_global = 1, .port_num = 1 };
	struct srq_config shared = { .attr = { DEPTH, 2 } };

	REQUIRE(!pd_create(&world.engine, NULL, &world.pd) &&
		!pd_create(&world.engine, NULL, &world.other_pd));
	for (uint32_t i = 0; i < REGIONS; i++)
		REQUIRE(!region_create(
			i == FOREIGN ? world.other_pd : world.pd,
			&(struct region_attr){ base_of(i), base_of(i), SIZE, rights[i] },
			&world.regions[i]));
	REQUIRE(!window_create(world.pd, IBV_MW_TYPE_2, &world.window) &&
		!ah_init(&world.ah, world.pd, &path));
	REQUIRE(!cq_create(&world.engine, 4 * DEPTH, NULL, &world.cq) &&
		!srq_create(world.pd, &shared, &world.srq));
	world.domain.engine = &world.engine;
	shared.domain = &world.domain;
	shared.cq = world.cq;
	REQUIRE(!srq_create(world.pd, &shared, &world.xrc_srq));
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct qp_config config = { types[i],
					    world.cq,
					    world.cq,
					    i == 1 ? world.srq : NULL,
					    { DEPTH, DEPTH, 2, 2 } };

		REQUIRE(!(types[i] == IBV_QPT_XRC_RECV
				  ? qp_create_xrc_target(&world.domain, NULL, &world.qps[i])
				  : qp_create(world.pd, &config, &world.qps[i])));
		connect_qp(world.qps[i], input);
	}
}

static void set_up(struct input *input)
{
	static const struct memory_ops memory_ops = { may_read, may_write, may_modify };
	static const struct engine_signals signals = { on_completion, on_event };
	static struct memory memory = { &memory_ops };
	static struct observer deaf;

	memset(&world, 0, sizeof(world));
	world.sink = (struct sink){ { &sink_ops }, .window = choose(input, 2) * 8192 };
	world.ours = address_from_ipv4((uint8_t[]){ 10, 0, 0, 1 });
	world.theirs = address_from_ipv4((uint8_t[]){ 10, 0, 0, 2 });
	engine_init(&world.engine, &(struct engine_config){ &world.sink.network,
							    &memory,
							    &deaf,
							    &signals,
							    { world.ours },
							    1024,
							    0x100,
							    0x100 });
	create_objects(input);
}

static void tear_down(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		REQUIRE(!qp_destroy(world.qps[i]));
	ah_release(&world.ah);
	REQUIRE(!srq_destroy(world.srq) && !srq_destroy(world.xrc_srq) && !cq_destroy(world.cq) &&
		!region_destroy(world.window));
	for (int i = 0; i < REGIONS; i++)
		REQUIRE(!world.regions[i] || !region_destroy(world.regions[i]));
	REQUIRE(!pd_destroy(world.pd) && !pd_destroy(world.other_pd));
	engine_release(&world.engine);
	free(world.sink.bytes);
}

static struct ibv_sge any_sge(struct input *input)
{
	uint32_t region = choose(input, REGIONS);
	uint32_t offset = choose(input, 16) * 8;
	uint32_t length = choose(input, 2) ? 8 : take(input, 2) % (SIZE / 2 - offset);

	return (struct ibv_sge){ base_of(region) + offset, length,
				 world.regions[region] ? world.regions[region]->lkey : 0 };
}

static void post_send(struct qp *qp, struct input *input)
{
	struct ibv_sge sges[] = { any_sge(input), any_sge(input) };
	struct ibv_mw window = { .rkey = world.window->rkey };
	struct ibv_mr region = { .lkey = sges[0].lkey };
	struct ibv_send_wr wr = { .sg_list = sges };

	wr.num_sge = (int)choose(input, 3);
	wr.opcode = choose(input, 17);
	wr.send_flags = take(input, 1) & (IBV_SEND_FENCE | IBV_SEND_SIGNALED);
	wr.invalidate_rkey = window.rkey;
	if (qp->service == SERVICE_UD)
		wr.wr.ud.ah = &world.ah.verbs;
	if (wr.opcode == IBV_WR_BIND_MW) {
		wr.bind_mw.mw = &window;
		wr.bind_mw.bind_info = (struct ibv_mw_bind_info){ &region, sges[0].addr,
								  sges[0].length, take(input, 1) };
	}
	qp_post_send(qp, &wr);
}

static void post_receive(struct qp *qp, struct input *input)
{
	struct ibv_sge sges[] = { any_sge(input), any_sge(input) };
	struct ibv_recv_wr wr = { .sg_list = sges, .num_sge = (int)choose(input, 3) };

	if (qp->srq || qp->domain)
		receive_queue_post(qp->srq ? &world.srq->rq : &world.xrc_srq->rq, 0, &wr);
	else
		qp_post_receive(qp, &wr);
}

static void deliver(const uint8_t *bytes, size_t length)
{
	uint8_t *exact = malloc(length + !length);

	memcpy(exact, bytes, length);
	engine_receive(&world.engine,
		       &(struct datagram){ { world.theirs, world.ours }, exact, length },
		       world.now);
	free(exact);
}

static void receive_anything(struct qp *qp, struct input *input)
{
	uint8_t bytes[UINT8_MAX];
	size_t length = take(input, 1);

	take_bytes(input, bytes, length);
	deliver(bytes, length);
}

/* Near enough to what the QP expects to get past its first checks. */
static void receive_plausible(struct qp *qp, struct input *input)
{
	static const uint32_t lengths[] = { 0, 8, 255, 256, 257, 512, 1024, SIZE };
	uint32_t region = choose(input, REGIONS + 1);
	const struct region *target = region < REGIONS ? world.regions[region] : world.window;
	struct packet packet = { .opcode = (uint8_t)(qp->service << 5 | choose(input, 32)),
				 .qkey = QKEY,
				 .srq = world.xrc_srq->entry.id };
	uint8_t bytes[MAX_PACKET_LENGTH] = { 0 };

	qp_address(&(struct route){ .dest_qp = qp_number(qp) }, &packet);
	packet.psn = (packet_has(&packet, IS_RESPONSE) ? (uint32_t)qp->requester.unacked_psn
						       : qp->responder.expected_psn) +
		     (uint32_t)(int8_t)take(input, 1);
	packet.ack_request = choose(input, 2);
	packet.syndrome = (uint8_t)take(input, 1);
	packet.flush = packet.syndrome;
	packet.rkey = packet.immediate = target ? target->rkey : 0;
	packet.address = (target ? target->iova : 0) + (uint64_t)(int16_t)take(input, 2);
	packet.dma_length =
		choose(input, 4) ? lengths[choose(input, ARRAY_SIZE(lengths))] : take(input, 4);
	packet.payload_length = choose(input, 4) ? lengths[choose(input, ARRAY_SIZE(lengths) - 1)]
						 : take(input, 2) % MAX_PAYLOAD_LENGTH;
	packet_encode(&packet, bytes);
	deliver(bytes, packet_length(&packet));
}

static void pass_time(struct qp *qp, struct input *input)
{
	world.now += take(input, 1) * MILLISECOND;
	engine_expire(&world.engine, world.now);
}

static void transmit(struct qp *qp, struct input *input)
{
	world.sink.is_paused = !choose(input, 4);
	engine_transmit(&world.engine, world.now);
}

static void poll_cq(struct qp *qp, struct input *input)
{
	struct ibv_wc completions[DEPTH];

	cq_poll(world.cq, DEPTH, completions);
}

static void change_state(struct qp *qp, struct input *input)
{
	qp_modify(qp, &(struct ibv_qp_attr){ .qp_state = choose(input, IBV_QPS_ERR + 1) },
		  IBV_QP_STATE);
}

static void deregister(struct qp *qp, struct input *input)
{
	struct region **region = &world.regions[choose(input, REGIONS)];

	if (*region && !region_destroy(*region))
		*region = NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	static void (*const steps[])(struct qp *, struct input *) = {
		post_send,	  post_receive, receive_plausible, receive_plausible,
		receive_anything, transmit,	transmit,	   pass_time,
		poll_cq,	  change_state, connect_qp,	   deregister
	};
	struct input input = { bytes, length };

	set_up(&input);
	while (input.left) {
		struct qp *qp = world.qps[choose(&input, ARRAY_SIZE(types))];

		steps[choose(&input, ARRAY_SIZE(steps))](qp, &input);
	}
	tear_down();
	return 0;
}

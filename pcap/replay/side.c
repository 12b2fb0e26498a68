#include "pcap/replay/side.h"

#include <stdlib.h>

enum {
	SEND_QUEUE_DEPTH = 128,
	MOST_RETRIES = 7,
	ANY_TIMEOUT = 14,
};

/* Addresses are not compared, so every side is at this one and talks to it. */
static const struct in6_addr here = { .s6_addr = { [15] = 1 } };

static uint8_t *claim(struct network *network, const struct route *route, size_t length,
		      enum traffic traffic)
{
	struct side *side = container_of(network, struct side, network);

	if (!side->may_send)
		return NULL;
	side->sent_length = length;
	return side->sent_bytes;
}

static void commit(struct network *network)
{
	container_of(network, struct side, network)->may_send = false;
}

static struct route_traits describe(struct network *network, const struct route *route)
{
	return (struct route_traits){ 0 };
}

static bool is_slow(struct network *network, const struct route *route, uint64_t since)
{
	return false;
}

static bool read_memory(struct memory *memory, void *to, uint64_t from, size_t length)
{
	const struct side *side = container_of(memory, struct side, memory);
	uint64_t offset = from - side->known_address;

	memset(to, 0xa5, length);
	if (offset < side->known_length)
		memcpy(to, side->known_bytes + offset,
		       min_u64(length, side->known_length - offset));
	return true;
}

static bool write_memory(struct memory *memory, uint64_t to, const void *from, size_t length)
{
	container_of(memory, struct side, memory)->placed += length;
	return true;
}

static bool change_memory(struct memory *memory, uint64_t at, const struct atomic_request *request,
			  uint64_t *original)
{
	*original = container_of(memory, struct side, memory)->original;
	return true;
}

static void ignore_completion(struct engine *engine, void *owner)
{
}

static void ignore_event(struct engine *engine, enum ibv_event_type type, void *owner)
{
}

static const struct network_ops network_ops = {
	.claim = claim, .commit = commit, .describe = describe, .is_slow = is_slow
};
static const struct memory_ops memory_ops = { read_memory, write_memory, change_memory };
static const struct engine_signals signals = { ignore_completion, ignore_event };

#define TO_INIT (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define TO_RTR (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)

static const struct {
	enum ibv_qp_type type;
	int masks[3]; /* to INIT, RTR and RTS */
} services[] = {
	[SERVICE_RC] = { IBV_QPT_RC,
			 { TO_INIT | IBV_QP_ACCESS_FLAGS,
			   TO_RTR | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
			   IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				   IBV_QP_MAX_QP_RD_ATOMIC } },
	[SERVICE_UC] = { IBV_QPT_UC, { TO_INIT | IBV_QP_ACCESS_FLAGS, TO_RTR, IBV_QP_SQ_PSN } },
	[SERVICE_UD] = { IBV_QPT_UD, { TO_INIT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN } },
};

static bool connect_qp(struct side *side, const struct side_config *config)
{
	struct ibv_qp_attr attr = { .port_num = 1,
				    .qp_access_flags = REMOTE_RIGHTS,
				    .qkey = config->qkey,
				    .path_mtu = mtu_code(config->mtu),
				    .dest_qp_num = config->dest_qp,
				    .rq_psn = config->psn,
				    .sq_psn = config->psn,
				    .max_rd_atomic = OWN_LIMITS.max_qp_rd_atom,
				    .max_dest_rd_atomic = OWN_LIMITS.max_qp_rd_atom,
				    .timeout = ANY_TIMEOUT,
				    .retry_cnt = MOST_RETRIES,
				    .rnr_retry = MOST_RETRIES,
				    .ah_attr = { .is_global = 1, .port_num = 1 } };

	memcpy(attr.ah_attr.grh.dgid.raw, &here, sizeof(here));
	for (int step = 0; step < 3; step++) {
		attr.qp_state = IBV_QPS_INIT + step;
		if (qp_modify(side->qp, &attr,
			      IBV_QP_STATE | services[config->service].masks[step]))
			return false;
	}
	return !ah_init(&side->ah, side->pd, &attr.ah_attr);
}

static bool create_objects(struct side *side, enum service service)
{
	struct region_attr everything = { .length = SIZE_MAX,
					  .access = IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE |
						    IBV_ACCESS_MW_BIND | REMOTE_RIGHTS };

	return !pd_create(&side->engine, NULL, &side->pd) &&
	       !region_create(side->pd, &everything, &side->region) &&
	       !window_create(side->pd, IBV_MW_TYPE_2, &side->window) &&
	       !cq_create(&side->engine, SEND_QUEUE_DEPTH + 1, NULL, &side->cq) &&
	       !qp_create(side->pd,
			  &(struct qp_config){
				  .type = services[service].type,
				  .send_cq = side->cq,
				  .receive_cq = side->cq,
				  .cap = { .max_send_wr = SEND_QUEUE_DEPTH, .max_recv_wr = 1 },
				  .signals_all = true },
			  &side->qp);
}

struct side *side_open(const struct side_config *config)
{
	struct side *side = calloc(1, sizeof(*side));

	if (!side)
		return NULL;
	side->network.ops = &network_ops;
	side->memory.ops = &memory_ops;
	/* The only number that this engine has to give is the captured QP's. */
	engine_init(&side->engine, &(struct engine_config){ .network = &side->network,
							    .memory = &side->memory,
							    .observer = &side->observer,
							    .signals = &signals,
							    .gids = { here },
							    .mtu = config->mtu,
							    .first_qpn = config->qpn,
							    .qpn_count = 1 });
	if (create_objects(side, config->service) && connect_qp(side, config))
		return side;
	side_close(side);
	return NULL;
}

void side_close(struct side *side)
{
	if (side->ah.pd)
		ah_release(&side->ah);
	if (side->qp)
		qp_destroy(side->qp);
	if (side->cq)
		cq_destroy(side->cq);
	if (side->window)
		region_destroy(side->window);
	if (side->region)
		region_destroy(side->region);
	if (side->pd)
		pd_destroy(side->pd);
	engine_release(&side->engine);
	free(side);
}

const struct packet *side_pull(struct side *side)
{
	bool has_sent;

	side->may_send = true;
	engine_transmit(&side->engine, side->engine.now);
	has_sent = !side->may_send;
	side->may_send = false;
	side->known_length = 0;
	if (!has_sent || packet_decode(&side->sent, side->sent_bytes, side->sent_length))
		return NULL;
	return &side->sent;
}

void side_push(struct side *side, struct packet packet)
{
	uint8_t bytes[MAX_PACKET_LENGTH];
	struct datagram datagram = { .envelope = { .source = here, .destination = here },
				     .bytes = bytes,
				     .length = packet_length(&packet) };

	packet.dest_qp = qp_number(side->qp);
	packet.pkey = DEFAULT_PKEY;
	memcpy(packet_encode(&packet, bytes), packet.payload, packet.payload_length);
	side->placed = 0;
	engine_receive(&side->engine, &datagram, side->engine.now);
}

void side_wait(struct side *side)
{
	/* Longer than the ACK timeout, and than any RNR timer. */
	if (timer_is_running(&side->qp->timer))
		engine_expire(&side->engine, side->engine.now + SECOND);
}

enum ibv_wc_status side_poll(struct side *side)
{
	enum ibv_wc_status status = IBV_WC_SUCCESS;
	struct ibv_wc completion;

	while (cq_poll(side->cq, 1, &completion) == 1)
		status = status ? status : completion.status;
	return status;
}

uint32_t side_window_key(struct side *side)
{
	struct window_binding binding = { .window_key = side->window->rkey,
					  .new_rkey = side->window->rkey + 1,
					  .region_lkey = side->region->lkey,
					  .access = IBV_ACCESS_REMOTE_READ,
					  .length = 1 };
	struct fault fault;

	/* It fails only if the window is still bound, which is as good. */
	window_bind(side->pd, qp_number(side->qp), &binding, &fault);
	return side->window->rkey;
}

#include "pcap/flow/internal.h"

#include <stdlib.h>

enum {
	BUCKETS = 1 << 16,
	MAX_CANDIDATES = 1024, /* the newest unpaired flows that a response is tried against */
	MAX_RIVALS = 4096,  /* on either side of a flow, in order of appearance, that are tried */
	UNSEEN_PSNS = 1024, /* that a flow may have on either side of those in the capture */
};

bool flows_init(struct flows *flows, size_t extra_size)
{
	*flows = (struct flows){ .extra_size = extra_size,
				 .buckets = calloc(BUCKETS, sizeof(struct flow *)),
				 .exchanges = calloc(BUCKETS, sizeof(struct exchange *)) };
	list_init(&flows->all);
	list_init(&flows->unpaired);
	return flows->buckets && flows->exchanges;
}

void flows_release(struct flows *flows)
{
	list_for_each_safe(node, &flows->all) {
		struct flow *flow = container_of(node, struct flow, link);

		sequence_forget(flows, &flow->sequence);
		free(flow);
	}
	for (unsigned int i = 0; flows->exchange_count && i < BUCKETS; i++)
		for (struct exchange *exchange = flows->exchanges[i], *next; exchange;
		     exchange = next) {
			next = exchange->next_in_bucket;
			free(exchange);
		}
	free(flows->buckets);
	free(flows->exchanges);
}

static unsigned int hash(const struct in6_addr *one, const struct in6_addr *other, uint32_t number)
{
	return ((one->s6_addr32[3] * 0x85ebca6bU ^ other->s6_addr32[3] * 0xc2b2ae35U ^ number) *
		0x9e3779b1U) >>
	       16;
}

static bool runs_between(const struct flow *flow, const struct in6_addr *source,
			 const struct in6_addr *destination)
{
	return address_equal(&flow->source, source) &&
	       address_equal(&flow->destination, destination);
}

/* Returns where the flow is, or would be, in its bucket. */
static struct flow **place_of(const struct flows *flows, const struct in6_addr *source,
			      const struct in6_addr *destination, uint32_t dest_qp)
{
	struct flow **place = &flows->buckets[hash(source, destination, dest_qp)];

	while (*place &&
	       !((*place)->dest_qp == dest_qp && runs_between(*place, source, destination)))
		place = &(*place)->next_in_bucket;
	return place;
}

const struct flow *flows_find(const struct flows *flows, const struct in6_addr *source,
			      const struct in6_addr *destination, uint32_t dest_qp)
{
	return *place_of(flows, source, destination, dest_qp);
}

/* Takes the place of any earlier flow to that QP. */
static struct flow *create(struct flows *flows, const struct in6_addr *source,
			   const struct in6_addr *destination, uint32_t dest_qp,
			   enum service service, const struct rdma_frame *frame)
{
	struct flow **place = place_of(flows, source, destination, dest_qp);
	struct flow *flow =
		flows->count < MAX_FLOWS ? calloc(1, sizeof(*flow) + flows->extra_size) : NULL;

	if (!flow)
		return NULL;
	flow->source = *source;
	flow->destination = *destination;
	flow->dest_qp = dest_qp;
	flow->service = service;
	flow->carrier = frame->carrier;
	flow->first_frame = frame->number;
	flow->index = flows->count++;
	list_init(&flow->unpaired);
	list_append(&flows->all, &flow->link);
	if (*place) {
		flow->next_in_bucket = (*place)->next_in_bucket;
		list_remove(&(*place)->unpaired);
	}
	*place = flow;
	return flow;
}

static void pair(struct flow *one, struct flow *other)
{
	one->peer = other;
	other->peer = one;
	list_remove(&one->unpaired);
	list_remove(&other->unpaired);
}

static bool is_within(const struct flow *flow, uint32_t psn, uint32_t margin)
{
	return flow->has_requests && psn_distance(flow->first_psn, psn_add(psn, margin)) <=
					     psn_distance(flow->first_psn, flow->last_psn) +
						     flow->last_reach + 2 * margin;
}

static bool spans(const struct flow *flow, uint32_t psn)
{
	return is_within(flow, psn, 0);
}

static bool is_near(const struct flow *flow, uint32_t psn)
{
	return is_within(flow, psn, UNSEEN_PSNS);
}

/* Of several flows with the PSN, some devices' source ports tell: both directions have the same. */
static struct flow *find_requests(const struct flows *flows, const struct flow *responses,
				  const struct rdma_frame *frame)
{
	struct flow *by_psn = NULL, *by_port = NULL;
	unsigned int psn_matches = 0, port_matches = 0, tried = 0;

	for (struct list *node = flows->unpaired.prev;
	     node != &flows->unpaired && tried++ < MAX_CANDIDATES; node = node->prev) {
		struct flow *flow = container_of(node, struct flow, unpaired);

		if (flow->service != responses->service ||
		    !runs_between(flow, &responses->destination, &responses->source) ||
		    !spans(flow, frame->packet.psn))
			continue;
		by_psn = flow;
		psn_matches++;
		if (flow->source_port == frame->envelope.source_port) {
			by_port = flow;
			port_matches++;
		}
	}
	if (psn_matches == 1)
		return by_psn;
	return port_matches == 1 ? by_port : NULL;
}

/* Without the CM, only the PSNs show that a QP's number has gone to a new connection. */
static bool begins_anew(const struct flows *flows, const struct flow *flow,
			const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;

	if (packet_has(packet, IS_RESPONSE))
		return flow->peer && !is_near(flow->peer, packet->psn) &&
		       find_requests(flows, flow, frame);
	return flow->has_requests && packet_has(packet, IS_FIRST) && !is_near(flow, packet->psn) &&
	       frame->time > flow->last_request_at + PAUSE_BETWEEN_CONNECTIONS;
}

static void note_request(struct flows *flows, struct flow *flow, const struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;
	bool is_newest = !flow->has_requests || psn_offset(flow->last_psn, packet->psn) > 0;

	if (!flow->has_requests || (!is_newest && !spans(flow, packet->psn)))
		flow->first_psn = packet->psn;
	flow->has_requests = true;
	flow->last_request_at = frame->time;
	flow->source_port = frame->envelope.source_port;
	if (is_newest) {
		flow->last_psn = packet->psn;
		flow->last_reach = packet_operation(packet) == OPERATION_READ
					   ? message_packets(packet->dma_length, SMALLEST_MTU) - 1
					   : 0;
		if (frame_is_vague(frame))
			flow->last_reach = (uint32_t)min_u64(flow->sequence.open_psns, UNSEEN_PSNS);
	}
	if (!flow->peer && flow->service != SERVICE_UC) {
		list_remove(&flow->unpaired);
		list_append(&flows->unpaired, &flow->unpaired);
	}
}

struct flow *flows_add(struct flows *flows, const struct rdma_frame *frame)
{
	const struct envelope *envelope = &frame->envelope;
	const struct packet *packet = &frame->packet;
	enum service service = opcode_service(packet->opcode);
	struct flow *flow =
		*place_of(flows, &envelope->source, &envelope->destination, packet->dest_qp);
	struct flow *requests;

	if (!flow || flow->service != service || begins_anew(flows, flow, frame))
		flow = create(flows, &envelope->source, &envelope->destination, packet->dest_qp,
			      service, frame);
	flows->sighting = (struct sighting){ flow };
	if (!flow)
		return NULL;
	if (!packet_has(packet, IS_RESPONSE)) {
		if (service != SERVICE_UD)
			sequence_add_request(flows, frame);
		note_request(flows, flow, frame);
		return flow;
	}
	if (!flow->has_responses)
		flow->first_answered_psn = packet->psn;
	flow->has_responses = true;
	requests = flow->peer ? NULL : find_requests(flows, flow, frame);
	if (requests)
		pair(flow, requests);
	sequence_add_response(flows, frame);
	return flow;
}

void flows_finish(struct flows *flows)
{
	list_for_each(node, &flows->all)
		losses_finish(flows, container_of(node, struct flow, link));
}

static bool is_rival(const struct flow *requests, const struct flow *other)
{
	if (other != requests && other->has_requests && other->service == requests->service &&
	    runs_between(other, &requests->source, &requests->destination) &&
	    (is_near(other, requests->first_psn) || is_near(requests, other->first_psn)))
		return true;
	return other != requests->peer && other->has_responses &&
	       runs_between(other, &requests->destination, &requests->source) &&
	       is_near(requests, other->first_answered_psn);
}

bool flows_is_surely_paired(const struct flows *flows, const struct flow *requests)
{
	const struct list *node = &requests->link;

	if (requests->is_announced)
		return true;
	/* Within one host, a QP's requests and its responses may meet by chance. */
	if (requests->peer == requests)
		return false;
	for (int i = 0; i < MAX_RIVALS && node->prev != &flows->all; i++)
		node = node->prev;
	for (int i = 0; i <= 2 * MAX_RIVALS && node != &flows->all; i++, node = node->next)
		if (is_rival(requests, container_of(node, struct flow, link)))
			return false;
	return true;
}

static struct exchange *find_exchange(const struct flows *flows, const struct in6_addr *client,
				      const struct in6_addr *server, uint32_t client_id)
{
	struct exchange *exchange = flows->exchanges[hash(client, server, client_id)];

	while (exchange &&
	       !(exchange->client_id == client_id && address_equal(&exchange->client, client) &&
		 address_equal(&exchange->server, server)))
		exchange = exchange->next_in_bucket;
	return exchange;
}

bool exchange_is_from_client(const struct exchange *exchange, const struct rdma_frame *frame)
{
	return frame->cm.kind != CM_REP && frame->cm.local_id == exchange->client_id &&
	       address_equal(&frame->envelope.source, &exchange->client);
}

struct exchange *flows_find_exchange(const struct flows *flows, const struct rdma_frame *frame)
{
	const struct envelope *envelope = &frame->envelope;
	const struct cm_message *message = &frame->cm;
	struct exchange *exchange = NULL;

	if (message->kind >= CM_SIDR_REQ)
		return NULL;
	if (message->kind != CM_REP)
		exchange = find_exchange(flows, &envelope->source, &envelope->destination,
					 message->local_id);
	if (!exchange && message->kind != CM_REQ && message->kind != CM_RTU)
		exchange = find_exchange(flows, &envelope->destination, &envelope->source,
					 message->remote_id);
	return exchange;
}

static struct exchange *add_exchange(struct flows *flows, const struct rdma_frame *frame)
{
	const struct envelope *envelope = &frame->envelope;
	struct exchange **bucket = &flows->exchanges[hash(&envelope->source, &envelope->destination,
							  frame->cm.local_id)];
	struct exchange *exchange =
		flows->exchange_count < MAX_FLOWS ? calloc(1, sizeof(*exchange)) : NULL;

	if (!exchange)
		return NULL;
	exchange->next_in_bucket = *bucket;
	flows->exchange_count++;
	return *bucket = exchange;
}

static void take_req(struct exchange *exchange, const struct rdma_frame *frame)
{
	const struct cm_message *request = &frame->cm;
	enum service service = request->transport == CM_TRANSPORT_UC ? SERVICE_UC : SERVICE_RC;

	*exchange =
		(struct exchange){ .client = frame->envelope.source,
				   .server = frame->envelope.destination,
				   .client_id = request->local_id,
				   .client_qpn = request->qpn,
				   .client_psn = request->starting_psn,
				   .transaction = request->transaction,
				   .mtu = request->mtu,
				   .ack_timeout = request->ack_timeout,
				   .responder_resources = request->responder_resources,
				   .initiator_depth = request->initiator_depth,
				   .service = request->extended_transport ? SERVICE_XRC : service,
				   .next_in_bucket = exchange->next_in_bucket };
}

static void announce(struct flow *flow, const struct exchange *exchange, uint32_t starting_psn)
{
	flow->is_announced = true;
	flow->starting_psn = starting_psn;
	flow->mtu = flow->announced_mtu =
		exchange->mtu >= 1 && exchange->mtu <= 5 ? mtu_bytes(exchange->mtu) : 0;
	flow->ack_timeout = exchange->ack_timeout;
}

static void take_rep(struct flows *flows, struct exchange *exchange, const struct rdma_frame *frame)
{
	const struct cm_message *reply = &frame->cm;
	struct flow *to_server, *to_client;

	exchange->server_id = reply->local_id;
	exchange->server_qpn = exchange->service == SERVICE_XRC ? reply->xrc_qpn : reply->qpn;
	to_server = create(flows, &exchange->client, &exchange->server, exchange->server_qpn,
			   exchange->service, frame);
	to_client = create(flows, &exchange->server, &exchange->client, exchange->client_qpn,
			   exchange->service, frame);
	if (!to_server || !to_client)
		return;
	announce(to_server, exchange, reply->starting_psn);
	announce(to_client, exchange, exchange->client_psn);
	pair(to_server, to_client);
}

void flows_add_cm(struct flows *flows, const struct rdma_frame *frame)
{
	const struct cm_message *message = &frame->cm;
	struct exchange *exchange = flows_find_exchange(flows, frame);

	if (message->kind == CM_REQ &&
	    (!exchange || exchange->transaction != message->transaction)) {
		exchange = exchange ? exchange : add_exchange(flows, frame);
		if (exchange)
			take_req(exchange, frame);
	}
	if (!exchange)
		return;
	if (message->kind == CM_REP && !(exchange->seen & BIT(CM_REP - CM_REQ)))
		take_rep(flows, exchange, frame);
	if (message->kind == CM_DREQ) {
		bool from_client = exchange_is_from_client(exchange, frame);

		exchange->dreq_transactions[from_client] = message->transaction;
		exchange->has_dreq[from_client] = true;
	}
	exchange->seen |= BIT(message->kind - CM_REQ);
}

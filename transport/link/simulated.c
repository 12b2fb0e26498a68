#include "transport/link/simulated.h"

#include <stdlib.h>

#include "transport/wire/icrc.h"

#define FIRST_SOURCE_PORT 49152
/* The ICRC leaves this byte of the BTH out, so damage to it would go unnoticed. */
#define UNPROTECTED_BYTE 4

struct flight {
	struct list link;
	uint64_t arrival;
	struct envelope envelope;
	size_t length;
	uint8_t bytes[];
};

static struct simulated_node *node_of(struct network *network)
{
	return container_of(network, struct simulated_node, network);
}

static struct flight *flight_of(struct list *link)
{
	return container_of(link, struct flight, link);
}

static uint64_t below(struct simulated_network *net, uint64_t limit)
{
	return limit ? simulated_random(&net->random) % limit : 0;
}

static bool strikes(struct simulated_network *net, unsigned int percent, uint64_t *total)
{
	bool struck = percent && !net->is_calm && below(net, 100) < percent;

	*total += struck;
	return struck;
}

static uint8_t *claim(struct network *network, const struct route *route, size_t length,
		      enum traffic traffic)
{
	struct simulated_node *node = node_of(network);
	struct simulated_network *net = node->net;

	if (node->paused_until <= net->now && below(net, 100) < net->config.pause) {
		node->paused_until = net->now + 1 + below(net, net->config.longest_pause);
		net->totals.pauses++;
	}
	/* The room that is kept for ACKs can run out too. */
	if (node->paused_until > net->now && (traffic == TRAFFIC_DATA || below(net, 2)))
		return NULL;
	node->length = length;
	node->envelope = (struct envelope){ .source = route->source,
					    .destination = route->destination,
					    .source_port = FIRST_SOURCE_PORT,
					    .destination_port = ROCE_PORT,
					    .ip_id = (uint16_t)net->totals.sent,
					    .traffic_class = route->traffic_class,
					    .hop_limit = DEFAULT_HOP_LIMIT };
	return node->bytes;
}

static void corrupt(struct simulated_network *net, struct flight *flight)
{
	size_t at = below(net, flight->length + ICRC_LENGTH - 1);

	flight->bytes[at + (at >= UNPROTECTED_BYTE)] ^= 1 + below(net, UINT8_MAX);
}

static void launch(struct simulated_network *net, const struct simulated_node *node)
{
	struct flight *flight = malloc(sizeof(*flight) + node->length + ICRC_LENGTH);
	struct list *successor = &net->flights;

	if (!flight) {
		net->totals.lost++;
		return;
	}
	flight->arrival = net->now + net->config.latency;
	flight->envelope = node->envelope;
	flight->length = node->length;
	memcpy(flight->bytes, node->bytes, node->length + ICRC_LENGTH);
	if (strikes(net, net->config.corruption, &net->totals.corrupted))
		corrupt(net, flight);
	if (strikes(net, net->config.reordering, &net->totals.reordered))
		flight->arrival += below(net, net->config.longest_detour);
	while (successor->prev != &net->flights &&
	       flight_of(successor->prev)->arrival > flight->arrival)
		successor = successor->prev;
	list_append(successor, &flight->link);
}

static void commit(struct network *network)
{
	struct simulated_node *node = node_of(network);
	struct simulated_network *net = node->net;

	net->totals.sent++;
	if (strikes(net, net->config.loss, &net->totals.lost))
		return;
	icrc_seal(&node->envelope, node->bytes, node->length);
	launch(net, node);
	if (strikes(net, net->config.duplication, &net->totals.duplicated))
		launch(net, node);
}

static struct route_traits describe(struct network *network, const struct route *route)
{
	const struct simulated_config *config = &node_of(network)->net->config;

	return (struct route_traits){ route->dest_qp % config->lanes, config->window };
}

/* As between two hosts, nothing tells a slow peer from a dead one. */
static bool is_slow(struct network *network, const struct route *route, uint64_t since)
{
	return false;
}

static const struct network_ops ops = { claim, commit, describe, is_slow };

void simulated_init(struct simulated_network *net, const struct simulated_config *config)
{
	*net = (struct simulated_network){ .config = *config, .random = config->seed };
	list_init(&net->nodes);
	list_init(&net->flights);
}

void simulated_release(struct simulated_network *net)
{
	list_for_each_safe(link, &net->flights)
		free(flight_of(link));
	list_init(&net->flights);
}

void simulated_attach(struct simulated_network *net, struct simulated_node *node,
		      const struct in6_addr *address,
		      void (*receive)(struct simulated_node *, const struct datagram *))
{
	*node = (struct simulated_node){
		.network.ops = &ops, .net = net, .address = *address, .receive = receive
	};
	list_append(&net->nodes, &node->link);
}

uint64_t simulated_deadline(const struct simulated_network *net)
{
	uint64_t deadline =
		list_is_empty(&net->flights) ? NEVER : flight_of(net->flights.next)->arrival;

	list_for_each(link, &net->nodes) {
		uint64_t end = container_of(link, struct simulated_node, link)->paused_until;

		if (end > net->now)
			deadline = min_u64(deadline, end);
	}
	return deadline;
}

static void land(struct simulated_network *net, const struct flight *flight)
{
	struct datagram datagram = { flight->envelope, flight->bytes, flight->length };

	if (icrc_compute(&flight->envelope, flight->bytes, flight->length) !=
	    icrc_load(flight->bytes, flight->length)) {
		net->totals.bad_icrcs++;
		return;
	}
	list_for_each(link, &net->nodes) {
		struct simulated_node *node = container_of(link, struct simulated_node, link);

		if (address_equal(&node->address, &flight->envelope.destination))
			node->receive(node, &datagram);
	}
}

void simulated_advance(struct simulated_network *net, uint64_t now)
{
	struct list arrived;

	/* Set apart first, since a receiver may send. */
	net->now = now;
	list_init(&arrived);
	while (!list_is_empty(&net->flights) && flight_of(net->flights.next)->arrival <= now)
		list_append(&arrived, list_pop(&net->flights));
	list_for_each_safe(link, &arrived) {
		land(net, flight_of(link));
		free(flight_of(link));
	}
}

#include "transport/link/udp_state.h"

#include <errno.h>
#include <stdlib.h>

static struct route_traits udp_describe(struct network *network, const struct route *route)
{
	struct gate *gate = container_of(network, struct udp_link, network)->config.gate;

	return gate ? gate->ops->describe(gate, route) : (struct route_traits){ 0 };
}

static bool udp_is_slow(struct network *network, const struct route *route, uint64_t since)
{
	struct gate *gate = container_of(network, struct udp_link, network)->config.gate;

	return gate && gate->ops->is_slow(gate, route, since);
}

struct udp_link *udp_create(const struct udp_config *config)
{
	static const struct network_ops ops = { udp_claim, udp_commit, udp_describe, udp_is_slow };
	struct udp_link *link = calloc(1, sizeof(*link));

	if (!link)
		return NULL;
	link->network.ops = &ops;
	link->config = *config;
	link->outbox.lacks_gso = config->avoids_gso;
	udp_init_inbox(&link->inbox);
	return link;
}

void udp_destroy(struct udp_link *link)
{
	free(link->sockets);
	free(link);
}

int udp_attach(struct udp_link *link, const struct in6_addr *address, int fd)
{
	struct udp_socket *sockets =
		realloc(link->sockets, (link->socket_count + 1) * sizeof(*sockets));

	if (!sockets)
		return -ENOMEM;
	sockets[link->socket_count++] = (struct udp_socket){ *address, fd, 1 };
	link->sockets = sockets;
	return 0;
}

void udp_detach(struct udp_link *link, int fd)
{
	for (unsigned int i = 0; i < link->socket_count; i++)
		if (link->sockets[i].fd == fd)
			link->sockets[i] = link->sockets[--link->socket_count];
}

int udp_socket_at(const struct udp_link *link, int index)
{
	return (unsigned int)index < link->socket_count ? link->sockets[index].fd : -1;
}

struct network *udp_network(struct udp_link *link)
{
	return &link->network;
}

void udp_report_drop(const struct udp_link *link, const struct envelope *envelope,
		     const uint8_t *bytes, size_t length, struct fault fault)
{
	struct packet packet;
	bool has_bth = packet_decode(&packet, bytes, length) != -ENODATA;

	OBSERVE(link->config.observer, EVENT_DROPPED, .fault = fault, .envelope = envelope,
		.packet = has_bth ? &packet : NULL);
}

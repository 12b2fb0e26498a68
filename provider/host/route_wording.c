#include "provider/host/route_wording.h"

#include <linux/neighbour.h>

#include "transport/base/address.h"
#include "transport/base/util.h"

struct netdev_name {
	char text[IF_NAMESIZE];
};

static struct netdev_name name_of(unsigned int ifindex)
{
	struct netdev_name name = { "?" };

	if_indextoname(ifindex, name.text);
	return name;
}

static bool has_gateway(const struct host_route *route)
{
	return !IN6_IS_ADDR_UNSPECIFIED(&route->gateway);
}

static void add_route(struct complaint *words, const struct host_route *route)
{
	if (route->prefix_length)
		complaint_add(words, "%s/%u", address_text(&route->prefix).text,
			      route->prefix_length);
	else
		complaint_add(words, "default");
	if (has_gateway(route))
		complaint_add(words, " via %s", address_text(&route->gateway).text);
	complaint_add(words, " dev %s", name_of(route->ifindex).text);
	if (route->metric)
		complaint_add(words, " metric %u", route->metric);
}

static int find_winner(const struct way *way, struct host_route *route)
{
	return routing_find_entry(way->routing, way->peer, way->source,
				  IN6_IS_ADDR_LINKLOCAL(way->peer) ? way->settings->ifindex : 0,
				  route);
}

void word_route(struct complaint *words, const struct way *way)
{
	struct host_route route;
	int error = find_winner(way, &route);

	if (error) {
		complaint_add(words, " The host has no usable route to %s (%s).",
			      address_text(way->peer).text, strerror(-error));
		return;
	}
	complaint_add(words, " The route to %s is `", address_text(way->peer).text);
	add_route(words, &route);
	complaint_add(words, "`.");
}

void word_wrong_route(struct complaint *words, const struct way *way)
{
	const struct settings *settings = way->settings;
	struct host_route winner, ours;

	word_route(words, way);
	if (find_winner(way, &winner)) {
		complaint_add(words, " Check the address, or add a route through %s.",
			      settings->netdev);
		return;
	}
	complaint_add(words, " But %s is on %s", settings->name, settings->netdev);
	if (routing_find_entry(way->routing, way->peer, NULL, settings->ifindex, &ours) ||
	    ours.ifindex != settings->ifindex) {
		complaint_add(words, ", which has no route there. Run with --netdev %s.",
			      name_of(winner.ifindex).text);
		return;
	}
	complaint_add(words, ", whose route `");
	add_route(words, &ours);
	complaint_add(words, "` overlaps it and loses. Run `ip route add %s",
		      address_text(way->peer).text);
	if (has_gateway(&ours))
		complaint_add(words, " via %s", address_text(&ours.gateway).text);
	complaint_add(words, " dev %s`, renumber one subnet, or run with --netdev %s.",
		      settings->netdev, name_of(winner.ifindex).text);
}

static const char *neighbour_state_name(int state)
{
	static const struct {
		int state;
		const char *name;
	} names[] = {
		{ NUD_INCOMPLETE, "INCOMPLETE" }, { NUD_REACHABLE, "REACHABLE" },
		{ NUD_STALE, "STALE" },		  { NUD_DELAY, "DELAY" },
		{ NUD_PROBE, "PROBE" },		  { NUD_FAILED, "FAILED" },
		{ NUD_NOARP, "NOARP" },		  { NUD_PERMANENT, "PERMANENT" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (state == names[i].state)
			return names[i].name;
	return "unknown";
}

/* The peer is in the subnet of one of our addresses, so a gateway is a detour. */
static bool is_on_link(const struct way *way, const struct host_route *route)
{
	return routing_shares_subnet(way->peer, name_of(route->ifindex).text);
}

void word_silent_route(struct complaint *words, const struct way *way)
{
	struct host_route route;
	const struct in6_addr *hop;
	int state;

	word_route(words, way);
	if (find_winner(way, &route))
		return;
	if (route.is_local) {
		complaint_add(words, " That is this machine: check that a device runs at that "
				     "address with the same --port, and any --fault rule.");
		return;
	}
	hop = has_gateway(&route) ? &route.gateway : way->peer;
	state = routing_neighbour_state(way->routing, hop, route.ifindex);
	complaint_add(words, " The %s %s has the neighbour state %s",
		      has_gateway(&route) ? "gateway" : "peer", address_text(hop).text,
		      neighbour_state_name(state));
	if (state == NUD_INCOMPLETE || state == NUD_FAILED)
		complaint_add(words, ": it is not on that link. Check its address and the cable.");
	else if (has_gateway(&route))
		complaint_add(words, ". Check that it forwards, and lets UDP port %u pass.",
			      way->settings->port);
	else
		complaint_add(words,
			      ". Check that RoCEv2 runs there, that no firewall drops UDP port "
			      "%u, and its route back.",
			      way->settings->port);
	if (has_gateway(&route) && is_on_link(way, &route))
		complaint_add(words, " The peer is in our own subnet and needs no gateway: delete "
				     "that route.");
}

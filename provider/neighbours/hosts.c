/* Finds out which addresses belong to agents on this machine, and maps those agents' boards. */
#include "provider/neighbours/neighbour_state.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "provider/os/clock.h"
#include "transport/base/address.h"

/* How long until an address is tried again: an agent may have started, or have room again. */
#define REMOTE_FOR (100 * MILLISECOND)
#define REFUSED_FOR SECOND

static struct host *add_host(struct neighbours *neighbours, const struct in6_addr *address)
{
	struct host *host = calloc(1, sizeof(*host));

	if (!host)
		return NULL;
	host->address = *address;
	host->is_visited = !settings_has_address(neighbours->settings, address);
	host->session = *neighbours->home;
	if (host->is_visited) {
		if (agent_begin_visit(address, neighbours->settings->port, &host->session)) {
			free(host);
			return NULL;
		}
		host->asked_at = clock_now();
		neighbours->watch(neighbours, host->session.fd);
	}
	list_append(&neighbours->hosts, &host->link);
	return host;
}

struct host *hosts_find(struct neighbours *neighbours, const struct in6_addr *address,
			bool ask_afresh)
{
	uint64_t now = *neighbours->now;
	struct host *host;

	list_for_each(node, &neighbours->hosts) {
		host = container_of(node, struct host, link);
		if (address_equal(&host->address, address))
			return host;
	}
	if (!neighbours->home ||
	    (!ask_afresh && address_set_has(&neighbours->remote, address, now)) ||
	    address_set_has(&neighbours->refused, address, now))
		return NULL;
	host = add_host(neighbours, address);
	if (!host)
		address_set_add(&neighbours->remote, address, now, REMOTE_FOR);
	return host;
}

static void remove_host(struct neighbours *neighbours, struct host *host)
{
	for (unsigned int slot = 0; slot < MAX_SLOTS; slot++)
		neighbour_free(host->slots[slot]);
	for (unsigned int place = 0; place < host->member_places; place++)
		neighbour_free(host->members[place]);
	free(host->members);
	if (host->is_visited)
		agent_leave(&host->session);
	neighbours->latest = NULL;
	list_remove(&host->link);
	free(host);
}

static void continue_visit(struct neighbours *neighbours, struct host *host)
{
	int error = agent_continue_visit(&host->session);

	if (!error)
		members_tell_of_join(host);
	if (!error || error == -EAGAIN)
		return;
	/* An agent that has just gone may have a successor at once. */
	if (error != -ECONNRESET)
		address_set_add(&neighbours->refused, &host->address, *neighbours->now,
				REFUSED_FOR);
	else
		address_set_add(&neighbours->remote, &host->address, *neighbours->now, REMOTE_FOR);
	remove_host(neighbours, host);
}

void hosts_take_answers(struct neighbours *neighbours)
{
	list_for_each_safe(node, &neighbours->hosts) {
		struct host *host = container_of(node, struct host, link);

		if (!host->session.board)
			continue_visit(neighbours, host);
		else if (host->is_visited &&
			 poll(&(struct pollfd){ host->session.fd, POLLIN }, 1, 0) > 0)
			remove_host(neighbours, host);
	}
}

void hosts_close(struct neighbours *neighbours)
{
	list_for_each_safe(node, &neighbours->hosts)
		remove_host(neighbours, container_of(node, struct host, link));
	address_set_clear(&neighbours->remote);
	address_set_clear(&neighbours->refused);
}

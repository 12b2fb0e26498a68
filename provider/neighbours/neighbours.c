#include "provider/neighbours/neighbour_state.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "provider/ipc/message.h"
#include "transport/base/address.h"

#define ASK_AGAIN_AFTER (100 * MILLISECOND)

enum {
	LEAST_LEASE = 64 << 10,
	LONG_LEASE = 256 << 10,
	MAX_WINDOW = 2 << 20,
};

struct socket_memory {
	uint32_t values[SK_MEMINFO_VARS];
};

static struct socket_memory socket_memory(int fd)
{
	struct socket_memory memory = { { 0 } };
	socklen_t size = sizeof(memory);

	/* Where the kernel will not say, nothing is paused. */
	if (getsockopt(fd, SOL_SOCKET, SO_MEMINFO, &memory, &size))
		memory.values[SK_MEMINFO_RCVBUF] = memory.values[SK_MEMINFO_SNDBUF] = INT32_MAX;
	return memory;
}

static struct host *add_host(struct neighbours *neighbours, const struct in6_addr *address)
{
	struct host *host = calloc(1, sizeof(*host));

	if (!host)
		return NULL;
	host->address = *address;
	host->is_visited = !settings_has_address(neighbours->settings, address);
	host->session = *neighbours->home;
	if (host->is_visited) {
		if (agent_visit(address, neighbours->settings->port, &host->session)) {
			free(host);
			return NULL;
		}
		neighbours->watch(neighbours, host->session.fd);
	}
	list_append(&neighbours->hosts, &host->link);
	return host;
}

struct host *neighbours_find_host(struct neighbours *neighbours, const struct in6_addr *address,
				  bool ask_afresh)
{
	unsigned int place = address->s6_addr[15] % REMEMBERED_STRANGERS;
	struct host *host;

	list_for_each(node, &neighbours->hosts) {
		host = container_of(node, struct host, link);
		if (address_equal(&host->address, address))
			return host;
	}
	if (!neighbours->home ||
	    (!ask_afresh && *neighbours->now < neighbours->strangers[place].until &&
	     address_equal(&neighbours->strangers[place].address, address)))
		return NULL;
	host = add_host(neighbours, address);
	if (!host) {
		neighbours->strangers[place].address = *address;
		neighbours->strangers[place].until = *neighbours->now + ASK_AGAIN_AFTER;
	}
	return host;
}

struct neighbour *neighbour_create(struct host *host, unsigned int slot)
{
	struct neighbour *neighbour = malloc(sizeof(*neighbour));

	if (!neighbour)
		return NULL;
	*neighbour = (struct neighbour){ host, slot, &host->session.board->slots[slot], -1,
					 .next_lease = LEAST_LEASE };
	list_init(&neighbour->unsettled);
	list_init(&neighbour->in_group);
	return neighbour;
}

static void free_neighbour(struct neighbour *neighbour)
{
	if (!neighbour)
		return;
	if (neighbour->socket >= 0)
		descriptor_close(neighbour->socket);
	list_remove(&neighbour->unsettled);
	list_remove(&neighbour->in_group);
	free(neighbour);
}

static struct neighbour *neighbour_at(struct host *host, unsigned int slot)
{
	if (!host->slots[slot])
		host->slots[slot] = neighbour_create(host, slot);
	return host->slots[slot];
}

static bool borrow_socket(const struct neighbours *neighbours, struct neighbour *neighbour,
			  const struct in6_addr *address)
{
	if (neighbour->socket < 0 && *neighbours->now >= neighbour->retry_at) {
		neighbour->socket =
			agent_borrow_socket(&neighbour->host->session, address, neighbour->slot);
		neighbour->retry_at = *neighbours->now + SECOND;
	}
	return neighbour->socket >= 0;
}

/* Returns the live process on this machine that the route leads to, or NULL. */
static struct neighbour *find_neighbour(struct neighbours *neighbours, const struct route *route)
{
	unsigned int slot = slot_of_qp(route->dest_qp);
	struct neighbour *neighbour = neighbours->latest;

	if (!neighbour || neighbour->slot != slot ||
	    !address_equal(&neighbour->host->address, &route->destination)) {
		struct host *host =
			slot < MAX_SLOTS
				? neighbours_find_host(neighbours, &route->destination, false)
				: NULL;

		neighbours->latest = neighbour = host ? neighbour_at(host, slot) : NULL;
	}
	if (!neighbour || !atomic_load_explicit(&neighbour->board->pid, memory_order_relaxed))
		return NULL;
	return borrow_socket(neighbours, neighbour, &route->destination) ? neighbour : NULL;
}

const struct board_slot *neighbours_board(struct neighbours *neighbours, const struct route *route)
{
	const struct host *host = neighbours_find_host(neighbours, &route->destination, true);
	unsigned int slot = slot_of_qp(route->dest_qp);

	/* What names no slot goes to the agent's. */
	return host ? &host->session.board->slots[slot < MAX_SLOTS ? slot : 0] : NULL;
}

static void publish_reservation(struct neighbour *neighbour, uint32_t more, memory_order order)
{
	atomic_uint *ours = &neighbour->board->reserved[neighbour->host->session.sender];
	uint32_t for_other_sockets =
		atomic_load_explicit(ours, memory_order_relaxed) - neighbour->published;

	neighbour->published = neighbour->credit + neighbour->spent + more;
	atomic_store_explicit(ours, for_other_sockets + neighbour->published, order);
}

void neighbour_dismiss(struct neighbour *neighbour)
{
	neighbour->credit = neighbour->spent = 0;
	publish_reservation(neighbour, 0, memory_order_release);
	free_neighbour(neighbour);
}

/*
 * Reserves more than one packet needs, so that most sends make no system call here. A sender
 * releases its reservation only after sending, so reading the reservations before the socket
 * misses nothing.
 */
static void lease(struct neighbour *neighbour, uint32_t lease_size, enum traffic traffic)
{
	unsigned int senders = atomic_load(&neighbour->host->session.board->sender_limit);
	struct socket_memory memory;
	uint64_t reserved = 0;
	uint64_t used, limit;

	publish_reservation(neighbour, lease_size, memory_order_seq_cst);
	for (unsigned int i = 0; i < senders; i++)
		reserved += atomic_load(&neighbour->board->reserved[i]);
	memory = socket_memory(neighbour->socket);
	limit = (uint64_t)memory.values[SK_MEMINFO_RCVBUF] * (traffic == TRAFFIC_ACK ? 15 : 12) /
		16;
	used = memory.values[SK_MEMINFO_RMEM_ALLOC] + reserved - lease_size;
	/* No one sender may hold so much that it blocks the others if it is stopped. */
	if (used < limit && neighbour->credit + neighbour->spent < limit / 3)
		neighbour->credit += (uint32_t)min_u64(lease_size, limit - used);
	/* What idle senders keep must never be enough to block the others. */
	neighbour->may_keep_credit = reserved <= memory.values[SK_MEMINFO_RCVBUF] / 4 &&
				     used + lease_size <= memory.values[SK_MEMINFO_RCVBUF] / 2;
	neighbour->next_lease = LEAST_LEASE;
	if (neighbour->may_keep_credit)
		neighbour->next_lease =
			(uint32_t)max_u64(LONG_LEASE, memory.values[SK_MEMINFO_RCVBUF] / 8);
	publish_reservation(neighbour, 0, memory_order_release);
}

static void ring(const struct neighbour *neighbour)
{
	atomic_fetch_add_explicit(&neighbour->board->doorbell, 1, memory_order_release);
}

static bool has_credit(struct neighbours *neighbours, struct neighbour *neighbour, uint32_t cost,
		       enum traffic traffic)
{
	list_append_once(&neighbours->unsettled, &neighbour->unsettled);
	/* Data must not live on the room that is kept for ACKs. */
	if (neighbour->credit < cost)
		lease(neighbour,
		      traffic == TRAFFIC_ACK && !neighbour->may_keep_credit ? cost
									    : neighbour->next_lease,
		      traffic);
	return neighbour->credit >= cost;
}

static void spend(struct neighbour *neighbour, uint32_t cost)
{
	/* Once before the send, since the packet arrives well before the call returns. */
	if (!neighbour->spent)
		ring(neighbour);
	neighbour->credit -= cost;
	neighbour->spent += cost;
}

static uint64_t send_room(const struct neighbours *neighbours, int fd)
{
	struct socket_memory memory = socket_memory(fd);
	uint64_t size = memory.values[SK_MEMINFO_SNDBUF];
	uint64_t used = (uint64_t)memory.values[SK_MEMINFO_WMEM_ALLOC] + neighbours->send_spent;

	return size - min_u64(used, size);
}

static bool admit_remote(struct neighbours *neighbours, uint32_t cost)
{
	neighbours->last_remote_at = *neighbours->now;
	if (neighbours->send_credit < cost) {
		uint64_t room = UINT32_MAX;

		for (unsigned int i = 0;
		     neighbours->home && i < neighbours->settings->address_count; i++)
			room = min_u64(room, send_room(neighbours, neighbours->grant->sockets[i]));
		for (unsigned int i = 0; i < neighbours->outlets.socket_count; i++)
			room = min_u64(room, send_room(neighbours, neighbours->outlets.sockets[i]));
		neighbours->send_credit = (uint32_t)room;
	}
	if (neighbours->send_credit < cost)
		return false;
	neighbours->send_credit -= cost;
	neighbours->send_spent += cost;
	return true;
}

/* Every member on this machine must have room, and the packet may leave the machine too. */
static bool admit_to_group(struct neighbours *neighbours, const struct in6_addr *group,
			   uint32_t cost)
{
	members_gather(neighbours, group);
	list_for_each(node, &neighbours->members) {
		struct neighbour *member = container_of(node, struct neighbour, in_group);

		if (borrow_socket(neighbours, member, group) &&
		    !has_credit(neighbours, member, cost, TRAFFIC_DATA))
			return false;
	}
	if (!admit_remote(neighbours, cost))
		return false;
	list_for_each(node, &neighbours->members) {
		struct neighbour *member = container_of(node, struct neighbour, in_group);

		if (member->socket >= 0)
			spend(member, cost);
	}
	return true;
}

static bool admit(struct gate *gate, const struct route *route, uint32_t cost, enum traffic traffic)
{
	struct neighbours *neighbours = container_of(gate, struct neighbours, gate);
	struct neighbour *neighbour = find_neighbour(neighbours, route);

	if (!neighbour)
		return neighbours->home && address_is_multicast(&route->destination)
			       ? admit_to_group(neighbours, &route->destination, cost)
			       : admit_remote(neighbours, cost);
	if (!has_credit(neighbours, neighbour, cost, traffic))
		return false;
	spend(neighbour, cost);
	return true;
}

static void settle(struct gate *gate)
{
	struct neighbours *neighbours = container_of(gate, struct neighbours, gate);

	neighbours->send_spent = 0;
	while (!list_is_empty(&neighbours->unsettled)) {
		struct neighbour *neighbour =
			container_of(list_pop(&neighbours->unsettled), struct neighbour, unsettled);

		if (neighbour->spent)
			ring(neighbour);
		neighbour->spent = 0;
		if (!neighbour->may_keep_credit)
			neighbour->credit = 0;
		publish_reservation(neighbour, 0, memory_order_release);
	}
}

static bool captures_to(struct gate *gate, const struct route *route, uint64_t identity)
{
	const struct neighbour *neighbour =
		find_neighbour(container_of(gate, struct neighbours, gate), route);

	return neighbour && atomic_load(&neighbour->board->capture) == identity;
}

static struct route_traits describe(struct gate *gate, const struct route *route)
{
	struct neighbours *neighbours = container_of(gate, struct neighbours, gate);
	uint32_t buffer;

	if (!neighbours->home || neighbours_find_host(neighbours, &route->destination, true))
		return (struct route_traits){ .lane = slot_of_qp(route->dest_qp) };
	/* Our own buffer takes the READ responses, and is the best guess at the peer's. */
	buffer = socket_memory(neighbours->grant->sockets[0]).values[SK_MEMINFO_RCVBUF];
	return (struct route_traits){ .window = (uint32_t)min_u64(buffer / 2, MAX_WINDOW) };
}

static bool is_slow(struct gate *gate, const struct route *route, uint64_t since)
{
	const struct neighbour *neighbour =
		find_neighbour(container_of(gate, struct neighbours, gate), route);

	if (!neighbour)
		return false;
	/* In this order, since a request is first unread, then being answered, then owed. */
	return (atomic_load(&neighbour->board->answered_until) < since &&
		(socket_memory(neighbour->socket).values[SK_MEMINFO_RMEM_ALLOC] ||
		 atomic_load(&neighbour->board->answering))) ||
	       atomic_load(&neighbour->board->debts[route->dest_qp % DEBT_BITS / 64]) >>
			       route->dest_qp % 64 &
		       1;
}

static const struct outlet *outlet(struct gate *gate, const struct route *route)
{
	struct neighbours *neighbours = container_of(gate, struct neighbours, gate);

	/* What stays on this machine goes by loopback, which merges nothing. */
	if (address_is_loopback(&route->source) || !neighbours->home ||
	    find_neighbour(neighbours, route))
		return NULL;
	return outlets_find(&neighbours->outlets, neighbours->settings, route);
}

void neighbours_init(struct neighbours *neighbours, const struct settings *settings,
		     const struct agent_session *home, const struct slot_grant *grant,
		     const uint64_t *now, void (*watch)(struct neighbours *neighbours, int fd))
{
	static const struct gate_ops ops = { admit,
					     settle,
					     captures_to,
					     describe,
					     is_slow,
					     own_slot_begin_receiving,
					     own_slot_is_quiet,
					     own_slot_report,
					     own_slot_deposit_ack,
					     outlet };

	*neighbours = (struct neighbours){ { &ops }, settings, home, grant, watch, now };
	list_init(&neighbours->hosts);
	list_init(&neighbours->unsettled);
	list_init(&neighbours->members);
}

static void remove_host(struct neighbours *neighbours, struct host *host)
{
	for (unsigned int slot = 0; slot < MAX_SLOTS; slot++)
		free_neighbour(host->slots[slot]);
	for (unsigned int place = 0; place < host->member_places; place++)
		free_neighbour(host->members[place]);
	free(host->members);
	if (host->is_visited)
		agent_leave(&host->session);
	neighbours->latest = NULL;
	list_remove(&host->link);
	free(host);
}

void neighbours_sweep(struct neighbours *neighbours)
{
	list_for_each_safe(node, &neighbours->hosts) {
		struct host *host = container_of(node, struct host, link);

		if (host->is_visited &&
		    poll(&(struct pollfd){ host->session.fd, POLLIN }, 1, 0) > 0)
			remove_host(neighbours, host);
	}
}

void neighbours_close(struct neighbours *neighbours)
{
	list_for_each_safe(node, &neighbours->hosts)
		remove_host(neighbours, container_of(node, struct host, link));
	outlets_close(&neighbours->outlets);
	neighbours->home = NULL;
}

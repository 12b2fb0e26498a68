/* Shared by this folder's files. */
#pragma once

#include "provider/neighbours/neighbours.h"

/* An address that an agent on this machine serves. */
struct host {
	struct list link;
	struct in6_addr address;
	struct agent_session session;
	bool is_visited; /* else the session is the device's own */
	struct neighbour *slots[MAX_SLOTS];
	/* Of groups that we have sent to, by their places in the board's memberships. */
	struct neighbour **members;
	unsigned int member_places;
};

/* A socket of a process on this machine: its slot's, or one that is in a multicast group. */
struct neighbour {
	struct host *host;
	unsigned int slot;
	struct board_slot *board;
	int socket; /* or -1, until `retry_at` */
	uint64_t retry_at;
	/* What we have reserved is the sum of these: not yet used, and used but not yet sent. */
	uint32_t credit, spent;
	uint32_t published; /* its part of our reservation, which all sockets of a slot share */
	uint32_t next_lease;
	bool may_keep_credit;
	struct list unsettled;

	/* Only for a group's member. */
	unsigned int place, ticket;
	struct list in_group;
};

/* Returns NULL unless an agent of ours serves the address. */
struct host *neighbours_find_host(struct neighbours *neighbours, const struct in6_addr *address,
				  bool ask_afresh);

/* Returns NULL without memory. */
struct neighbour *neighbour_create(struct host *host, unsigned int slot);

/* Gives back its reservation first. */
void neighbour_dismiss(struct neighbour *neighbour);

/* Makes `neighbours->members` the group's members on this machine. */
void members_gather(struct neighbours *neighbours, const struct in6_addr *group);

/* For gate_ops. */
void own_slot_begin_receiving(struct gate *gate);
bool own_slot_is_quiet(const struct gate *gate, uint64_t now);
void own_slot_report(struct gate *gate, const struct standing *standing);
void own_slot_deposit_ack(struct gate *gate, const struct route *route, const uint8_t *bytes);

/*
 * The link's gate. A destination on this machine pauses us before its socket overflows, as PFC
 * would, and shows whether it is slow or dead. Any other destination gets a window.
 */
#pragma once

#include "provider/ipc/agent_client.h"
#include "provider/neighbours/outlets.h"
#include "transport/base/list.h"
#include "transport/link/gate.h"

#define REMEMBERED_STRANGERS 64

struct neighbour;

struct neighbours {
	struct gate gate;
	const struct settings *settings;
	const struct agent_session *home; /* NULL once closed */
	const struct slot_grant *grant;
	/* Has `fd` watched: neighbours_sweep is due when it becomes readable. */
	void (*watch)(struct neighbours *neighbours, int fd);
	const uint64_t *now;	    /* kept fresh by the owner */
	unsigned int doorbell_seen; /* our own, when the sockets were last read */

	struct list hosts;
	struct list unsettled;
	struct neighbour *latest;
	/* The group that was last sent to, and its members on this machine. */
	struct in6_addr group;
	struct list members;
	bool knows_agents;	 /* all on this machine were visited, */
	unsigned int joins_seen; /* when our board counted this many joins */
	/* Addresses lately found to have no agent here. */
	struct {
		struct in6_addr address;
		uint64_t until;
	} strangers[REMEMBERED_STRANGERS];
	struct outlets outlets;
	/* Of our own send buffers, which is all that holds back traffic to other machines. */
	uint32_t send_credit, send_spent;
	uint64_t last_remote_at; /* when we last sent to one that rings no doorbell */
};

void neighbours_init(struct neighbours *neighbours, const struct settings *settings,
		     const struct agent_session *home, const struct slot_grant *grant,
		     const uint64_t *now, void (*watch)(struct neighbours *neighbours, int fd));

/* The route's slot, live or not; NULL unless an agent on this machine serves its address. */
const struct board_slot *neighbours_board(struct neighbours *neighbours, const struct route *route);

/* Has every sender on this machine look for the members of its groups again. */
void neighbours_announce_join(struct neighbours *neighbours);

/* Lets go of the agents that have gone, so that their ports are free again. */
void neighbours_sweep(struct neighbours *neighbours);

/* Lets go of all. It writes to no board, so it is also right in a forked child. */
void neighbours_close(struct neighbours *neighbours);

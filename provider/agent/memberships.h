/*
 * A slot's socket gets no multicast, so a process has a socket for each group that it is in. The
 * agent keeps a copy and lists it on the board, so that senders can be paused by it too.
 */
#pragma once

#include "provider/host/settings.h"
#include "provider/ipc/board.h"

struct memberships {
	const struct settings *settings;
	struct board *board;
	unsigned int last_ticket;
	int sockets[MAX_MEMBERSHIPS]; /* by place on the board */
};

void memberships_init(struct memberships *memberships, const struct settings *settings,
		      struct board *board);

/* These two return a socket that stays the agent's, or a negative errno. */
int memberships_join(struct memberships *memberships, unsigned int slot,
		     const struct in6_addr *group);
int memberships_socket(const struct memberships *memberships, unsigned int slot,
		       const struct in6_addr *group);

/* Leaves all the slot's groups if `group` is NULL. */
void memberships_leave(struct memberships *memberships, unsigned int slot,
		       const struct in6_addr *group);

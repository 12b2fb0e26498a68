/*
 * Sockets that only send. A receiving interface may merge the datagrams of one UDP flow, and all
 * then reach the first one's slot. So each slot of another machine is sent to from its own port.
 */
#pragma once

#include "provider/host/settings.h"
#include "provider/ipc/board.h"
#include "transport/link/gate.h"

struct outlets {
	/* By source address and destination slot. Made at first use; `fd` is -1 if that failed. */
	struct outlet *by_slot[MAX_ADDRESSES];
	int *sockets;
	unsigned int socket_count;
};

/* Returns NULL if the route is to use the slot's own socket. */
const struct outlet *outlets_find(struct outlets *outlets, const struct settings *settings,
				  const struct route *route);

void outlets_close(struct outlets *outlets);

/* Whether a UDP port can be had, and who has it. */
#pragma once

#include "provider/host/settings.h"
#include "provider/text/complaint.h"
#include "transport/base/util.h"

/* How long the programs of an agent that has gone are given to close its sockets. */
#define PORT_PATIENCE SECOND

/*
 * Binds for a moment, without SO_REUSEPORT, so that even this user's sockets count as in the way.
 * The caller holds the agent's name, unless `port` is 0, which only asks if the address is usable.
 */
int port_probe(const struct in6_addr *address, uint16_t port, unsigned int ifindex);

/* Explains why binding failed with `error`, which it returns. */
int port_complain(const struct in6_addr *address, uint16_t port, int error,
		  struct complaint *complaint);

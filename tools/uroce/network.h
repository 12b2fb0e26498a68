#pragma once

#include "provider/host/settings.h"
#include "provider/text/complaint.h"

/* IPv6, UDP, BTH, the longest extension headers and the ICRC, as Linux counts them. */
#define HEADER_ROOM 96

/* Completes the addresses, the interface, the port and the MTU from those that were given. */
int network_settle(struct settings *settings, struct complaint *complaint);

/* Fails if io_uring is blocked. */
int network_check_uring(struct complaint *complaint);

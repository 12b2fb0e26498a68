#pragma once

#include "provider/protocol/complaint.h"
#include "provider/protocol/settings.h"

/* Completes the addresses, the interface, the port and the MTU from those that were given. */
int network_settle(struct settings *settings, struct complaint *complaint);

/* Turns what the connection manager hears into events. */
#pragma once

#include "transport/cm/cm.h"

extern const struct cm_callbacks incoming_callbacks;

bool incoming_has_listener(struct cm *cm, const struct cm_message *request,
			   const struct in6_addr *peer);

/* Tells librdmacm an id's device, addresses and path. */
#pragma once

#include "provider/agent/rdmacm/id.h"

int query_route(struct command *command);

/* The form that librdmacm uses while it believes in AF_IB, as other threads do during its probe. */
int query_part(struct command *command);

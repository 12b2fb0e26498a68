/*
 * Programs that both listen and connect, like MPI ranks, may call each other at once. One then
 * rejects the other's request and keeps its own, and that is no failure.
 */
#pragma once

#include "provider/agent/rdmacm/id.h"

/* `rejection` is the peer program's answer to the id's rdma_connect. */
bool crossing_explains(const struct cm_id *id, const struct cm_message *rejection);

/* Whether the program that got this request is itself calling the address that it came from. */
bool crossing_is_possible(const struct cm_id *requester);

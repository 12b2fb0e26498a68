/* Address vectors: a connected QP has one, and each datagram takes one from an address handle. */
#pragma once

#include "transport/engine/region.h"

struct ah {
	struct ibv_ah verbs; /* what work requests point at; the engine does not fill it */
	struct pd *pd;
	struct route route;
};

/* Leaves `dest_qp` 0. `qpn` is for the report of a refusal. */
int route_from_attr(struct engine *engine, uint32_t qpn, const struct ibv_ah_attr *attr,
		    struct route *route);

/* The caller provides the memory. */
int ah_init(struct ah *ah, struct pd *pd, const struct ibv_ah_attr *attr);
void ah_release(struct ah *ah);

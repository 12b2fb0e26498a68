/* Address vectors: a connected QP has one, and each datagram takes one from an address handle. */
#pragma once

#include "transport/engine/region.h"

/* Leaves `dest_qp` 0. `qpn` is the sending QP, or 0. */
int route_from_attr(struct engine *engine, uint32_t qpn, const struct ibv_ah_attr *attr,
		    struct route *route);

/*
 * Requests that came before their listener. perftest and qperf tell the client to connect, and
 * only then listen. On a NIC the client's slow QP creation hides that; here the client often wins.
 * So a request that nobody listens for waits a moment before the CM sees and rejects it.
 */
#pragma once

#include "transport/cm/cm.h"

struct early_requests {
	struct list waiting;
	unsigned int count;
};

typedef void early_deliver_fn(struct cm *cm, const struct datagram *datagram);

/* Returns whether it kept a copy, in which case the CM must not see the datagram yet. */
bool early_hold(struct early_requests *early, struct cm *cm, const struct datagram *datagram,
		uint64_t now);

/* Delivers those whose listener has come or whose time is up. Returns when the next is due. */
uint64_t early_release(struct early_requests *early, struct cm *cm, early_deliver_fn *deliver,
		       uint64_t now);

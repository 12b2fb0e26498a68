/* --qp: the packets of the connections that have that QP at either end. */
#pragma once

#include "pcap/flow/flows.h"
#include "tools/uroce/flags.h"

struct filter {
	bool is_on;
	uint32_t qp;
	/* A first pass over the file: only later packets show the connection of earlier ones. */
	struct flows preview;
	bool *wanted; /* by the flow's index */
};

/* Returns false without memory; filter_release is due either way. */
bool filter_init(struct filter *filter, const struct options *options, const char *path);
void filter_release(struct filter *filter);

/*
 * Adds the packet to the flows, and returns its own, or NULL. Unlike the checker, this takes
 * packets with a wrong ICRC, since all of them have one in a capture whose addresses were
 * rewritten.
 */
const struct flow *sort_frame(struct flows *flows, const struct rdma_frame *frame);

/* `flow` is the frame's, or NULL. */
bool filter_passes(const struct filter *filter, const struct flows *flows,
		   const struct rdma_frame *frame, const struct flow *flow);
bool filter_passes_flow(const struct filter *filter, const struct flow *flow);

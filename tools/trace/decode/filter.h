/* --qp: the packets of the connections that have that QP at either end. */
#pragma once

#include "pcap/check/checker.h"
#include "tools/uroce/flags.h"

struct filter {
	bool is_on;
	uint32_t qp;
	/* A first reading of the file, since only later packets show whose the earlier ones are. */
	struct checker preview;
	bool *wanted; /* by the flow's index */
};

/* Returns false without memory; filter_release is due either way. */
bool filter_init(struct filter *filter, const struct options *options, const char *path);
void filter_release(struct filter *filter);

/* `flow` is the checker's, or else frame_flow's. */
bool filter_passes(const struct filter *filter, const struct flows *flows,
		   const struct rdma_frame *frame, const struct flow *flow);

/* For a packet that the checker gave no flow: a CNP's, or that of one too damaged. Or NULL. */
const struct flow *frame_flow(const struct flows *flows, const struct rdma_frame *frame);

void ignore_finding(struct checker *checker, const struct finding *finding);

/* What the model's own files share. They work on `flows->sighting`. */
#pragma once

#include "pcap/flow/flows.h"

/* A leap in the PSNs after a shorter silence is taken for frames that the sniffer lost. */
#define PAUSE_BETWEEN_CONNECTIONS (100 * MILLISECOND)

void sequence_add_request(struct flows *flows, const struct rdma_frame *frame);
void sequence_add_response(struct flows *flows, const struct rdma_frame *frame);
void sequence_forget(struct flows *flows, struct sequence *sequence);

/* These two come after the packet is classified, and before it is remembered. */
void losses_add_request(struct flows *flows, const struct rdma_frame *frame);
void losses_add_response(struct flows *flows, const struct rdma_frame *frame);
/* For a flow that will have no more of these requests. */
void losses_finish(struct flows *flows, const struct flow *flow);

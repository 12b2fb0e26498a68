/* Finds the RDMA packet in a captured frame, under any tags and tunnels. */
#pragma once

#include "pcap/read/passed_over.h"
#include "pcap/read/rdma_frame.h"
#include "pcap/read/records.h"

struct frame_route {
	/* A digest of what tells points of capture apart: interface, link headers, tunnels, TTL. */
	uint64_t point;
	enum passed_over reason; /* if there is no packet */
	uint16_t other_port;	 /* with PASSED_OTHER_PORT */
};

/* Fills the frame from `carrier` to `captured`, or returns false. `port` is RoCEv2's UDP port. */
bool link_layer_find(const struct saved_frame *record, uint16_t port, struct rdma_frame *frame,
		     struct frame_route *route);

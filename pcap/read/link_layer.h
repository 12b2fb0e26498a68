/* Finds the RDMA packet in a captured frame. */
#pragma once

#include "pcap/read/rdma_frame.h"

bool link_type_is_known(int link_type);

/*
 * Fills the frame from `carrier` to `captured`, or returns false if it is other traffic. `port` is
 * RoCEv2's UDP port.
 */
bool link_layer_find(int link_type, const uint8_t *bytes, size_t captured, uint16_t port,
		     struct rdma_frame *frame);

/*
 * Tells a second sighting of a packet from a retransmission. A packet was sent as often as the
 * point that saw it most often says.
 */
#pragma once

#include "pcap/read/rdma_frame.h"

struct copies;

struct copies *copies_new(void);
void copies_free(struct copies *copies);

/* Notes that the frame was seen at `point`. Returns whether that sending is known already. */
bool copies_add(struct copies *copies, const struct rdma_frame *frame, uint64_t point);

/* After a look ahead: keeps what it has shown about each pair of hosts, and forgets the packets. */
void copies_rewind(struct copies *copies);

#pragma once

#include "pcap/messages/messages.h"

/* A message that begins with this packet, and has none counted yet. */
struct message message_begin(struct messages *messages, const struct rdma_frame *frame);
void message_count(struct message *message, const struct rdma_frame *frame);
/* Takes the latency, unless the clock ran backwards. */
void message_answer(struct message *message, const struct rdma_frame *frame);

void transfers_add(struct messages *messages, const struct rdma_frame *frame,
		   const struct sighting *seen);
void transfers_finish(struct messages *messages);

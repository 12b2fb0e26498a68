/* A line on standard output for a packet or a message. Text counts time from `origin`. */
#pragma once

#include "pcap/messages/messages.h"

#define MAX_NOTED_LOSSES 64

/* The losses that one packet, or the end of the capture, has shown. Any more are only counted. */
struct notes {
	struct loss losses[MAX_NOTED_LOSSES];
	unsigned int count;
};

void notes_add_loss(struct notes *notes, const struct loss *loss);

void print_packet(const struct rdma_frame *frame, const struct sighting *seen,
		  const struct notes *notes, uint64_t origin);
void print_packet_json(const struct rdma_frame *frame, const struct sighting *seen,
		       const struct notes *notes);
void print_message(const struct message *message, uint64_t origin);
void print_message_json(const struct message *message);

/* On standard error, if there was any loss or retransmission. `notes` may be NULL. */
void print_totals(uint64_t losses, uint64_t retransmissions, const struct notes *notes);

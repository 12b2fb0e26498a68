/* A line on standard output for a packet or a message. Text counts time from `origin`. */
#pragma once

#include "pcap/messages/messages.h"

void print_packet(const struct rdma_frame *frame, uint64_t origin);
void print_packet_json(const struct rdma_frame *frame);
void print_message(const struct message *message, uint64_t origin);
void print_message_json(const struct message *message);

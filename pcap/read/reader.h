/* Streams the RDMA packets of a capture, however it was saved. */
#pragma once

#include "pcap/read/link_layer.h"

#define MAX_NETWORK_HEADERS_LENGTH 68 /* IPv4 with every option, and UDP */

struct reader {
	uint64_t frames;    /* of any kind, so far */
	uint64_t packets;   /* RDMA, each once */
	uint64_t cut_short; /* those of the packets that were not captured whole */
	uint64_t passed_over[PASSED_COUNT];
	int unknown_link_type; /* the last that was passed over */
	uint16_t other_port;   /* likewise */
	/* Why it could not be opened, or why it ended early; otherwise empty. */
	char problem[320];

	struct records records;
	struct copies *copies;
	struct frame_route route;
	uint16_t port;
	struct rdma_frame frame;
	/* A GSO run that is being taken apart. */
	size_t run_left, segment_length;
	uint8_t segment_headers[MAX_NETWORK_HEADERS_LENGTH];
};

/* `path` may be "-". `port` is RoCEv2's UDP port. Returns false with `problem` set. */
bool reader_open(struct reader *reader, const char *path, uint16_t port);
void reader_close(struct reader *reader);

/* Returns the next packet, which is good until the next call, or NULL at the end. */
const struct rdma_frame *reader_next(struct reader *reader);

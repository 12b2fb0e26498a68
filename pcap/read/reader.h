/* Streams the RDMA packets of a capture, however it was saved. */
#pragma once

#include "pcap/read/file.h"
#include "pcap/read/rdma_frame.h"

#define MAX_NETWORK_HEADERS_LENGTH 68 /* IPv4 with every option, and UDP */

struct reader {
	uint64_t frames;  /* of any kind, so far */
	uint64_t packets; /* RDMA */
	/* Why it could not be opened, or why it ended early; otherwise empty. */
	char problem[320];

	struct pcap *pcap;
	int link_type;
	uint16_t port;
	struct rdma_frame frame;
	/* A GSO run that is being taken apart. */
	size_t run_left, segment_length;
	uint8_t segment_headers[MAX_NETWORK_HEADERS_LENGTH];
	char buffer[FILE_BUFFER_SIZE];
};

/* `path` may be "-". `port` is RoCEv2's UDP port. Returns false with `problem` set. */
bool reader_open(struct reader *reader, const char *path, uint16_t port);
void reader_close(struct reader *reader);

/* Returns the next packet, which is good until the next call, or NULL at the end. */
const struct rdma_frame *reader_next(struct reader *reader);

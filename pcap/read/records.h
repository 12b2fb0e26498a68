/* The frames of a pcap or pcapng file. libpcap cannot read interfaces that differ. */
#pragma once

#include <stdbool.h>

#include "pcap/read/file.h"

struct saved_frame {
	const uint8_t *bytes;
	size_t captured;
	uint64_t time; /* nanoseconds since 1970 */
	int link_type;
	uint64_t place; /* stands for the interface and the direction */
};

struct records {
	struct capture_file *file;
	const char *problem; /* why it ended early, or NULL */
	bool is_pcapng, is_big_endian;
	size_t header_length; /* of a pcap record */
	struct interface *interfaces;
	size_t interface_count;
	uint8_t *block;
	size_t block_size;
};

/* Reads the file's header. Returns false with `problem` set. Release it either way. */
bool records_start(struct records *records, struct capture_file *file);
void records_close(struct records *records);

/* The record is good until the next call. */
bool records_next(struct records *records, struct saved_frame *record);

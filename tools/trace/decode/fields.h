/* A packet's fields by name, for JSON and the page, and in a few words, for people. */
#pragma once

#include <stdio.h>

#include "pcap/read/rdma_frame.h"

#define MAX_FIELDS 64

struct field {
	const char *header; /* "" for what is known of the whole packet */
	const char *name;
	unsigned int hex_digits; /* 0 if it reads best in decimal */
	uint64_t value;
	const char *text; /* instead of the value */
};

/* Those of one header are together. The texts point into this and nowhere else that changes. */
struct fields {
	struct field all[MAX_FIELDS];
	unsigned int count, address_count;
	struct address_text addresses[4];
	char private_data[2 * MAX_CM_PRIVATE_DATA + 1];
};

void fields_collect(struct fields *fields, const struct rdma_frame *frame);

/* As JSON. A 64-bit value is a string in hex, since a double would round it. */
void put_field_value(FILE *file, const struct field *field);

/* Neither has a character that JSON or HTML would need quoted. */
void put_packet_name(FILE *file, const struct rdma_frame *frame);
void put_packet_summary(FILE *file, const struct rdma_frame *frame);

struct duration_text {
	char text[32];
};

struct duration_text duration_text(uint64_t nanoseconds);

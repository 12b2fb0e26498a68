/* A packet's fields by name, for JSON and the page, and in a few words, for people. */
#pragma once

#include "pcap/read/rdma_frame.h"
#include "provider/text/json.h"
#include "provider/text/line.h"

#define MAX_FIELDS 64

struct field {
	const char *header; /* "" for what is known of the whole packet */
	const char *name;
	unsigned int hex_digits; /* 0 if it reads best in decimal */
	uint64_t value;
	const char *text; /* instead of the value */
};

/* A header's fields are adjacent. Each text is a constant, or points into this structure. */
struct fields {
	struct field all[MAX_FIELDS];
	unsigned int count, address_count;
	struct address_text addresses[4];
	char private_data[2 * MAX_CM_PRIVATE_DATA + 1];
};

void fields_collect(struct fields *fields, const struct rdma_frame *frame);

/* A 64-bit value is a string in hex, since a double would round it. */
void add_field_value(struct json *json, const char *key, const struct field *field);

void line_add_packet_name(struct line *line, const struct rdma_frame *frame);
void line_add_packet_summary(struct line *line, const struct rdma_frame *frame);

struct duration_text {
	char text[32];
};

struct duration_text duration_text(uint64_t nanoseconds);

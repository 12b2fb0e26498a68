/* What users call the numbers of the verbs interface. Each takes any value. */
#pragma once

#include <stdint.h>

#include "provider/text/line.h"

const char *status_name(uint64_t status);
const char *state_name(uint64_t state);
const char *qp_type_name(uint64_t type);
const char *wr_opcode_name(uint64_t opcode);

/* These join the flags' names with "|". */
void line_add_attr_mask(struct line *line, uint64_t mask);
void line_add_access(struct line *line, uint64_t access);

/* Such as "64 KiB". */
void line_add_size(struct line *line, uint64_t bytes);

/* Such as "3.0 s". */
void line_add_duration(struct line *line, uint64_t nanoseconds);

struct words {
	char text[24];
};

/* In decimal, unless it is so large that it must be a pointer or bit fields. */
struct words wr_id_words(uint64_t wr_id);

/* Records as text and as JSON. */
#pragma once

#include "provider/text/json.h"
#include "provider/text/record.h"

struct value_text {
	char text[2 * LONGEST_RECORD_TEXT + sizeof("\"\"")];
};

/* What follows "key=". Text is quoted unless it is one plain word. */
void record_value_text(const struct record_value *value, struct value_text *result);

void record_value_json(const struct record_value *value, struct json *json);

/* Prints one line of a trace, with the time of day, as output_print does. */
bool record_trace(const struct record *record, int pid, bool as_json, int fd);

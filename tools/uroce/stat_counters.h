/* Counters as `uroce stat` shows them. `values` is a `struct counters`. */
#pragma once

#include "provider/text/json.h"

/* An indented line for each group that has counted something. */
void print_counters(const uint64_t *values, const char *indent);

/* The member "counters". */
void add_counters(struct json *json, const uint64_t *values);

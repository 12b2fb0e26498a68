/* The counters as `uroce stat` shows them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `values` is a `struct counters`. Prints a JSON object, or indented lines. */
void print_counters(const uint64_t *values, bool json, const char *indent);

/* A fuzzer's input, read as a series of choices. Past its end, everything is 0. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "transport/base/util.h"

struct input {
	const uint8_t *bytes;
	size_t left;
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static inline void take_bytes(struct input *input, void *to, size_t length)
{
	size_t present = min_u64(length, input->left);

	memset(to, 0, length);
	memcpy(to, input->bytes, present);
	input->bytes += present;
	input->left -= present;
}

static inline uint32_t take(struct input *input, size_t bytes)
{
	uint32_t value = 0;

	take_bytes(input, &value, bytes);
	return value;
}

static inline uint32_t choose(struct input *input, size_t choices)
{
	return take(input, 1) % choices;
}

#define REQUIRE(condition) \
	((condition) ? (void)0 \
		     : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/*
 * The parser for what users type: flags, variables, fault rules and scripts. Each parse_ function
 * takes the whole text, without blanks or a sign, and returns false if it is bad or overflows.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Cuts the next blank-separated word off `*rest`, in place. Returns NULL after the last. */
char *cut_word(char **rest);

/* Cuts "key=value" down to its key, in place. Returns the value, or NULL if there is no '='. */
char *cut_value(char *word);

/* Leading zeros never mean octal: programs print QP numbers with them. */
bool parse_decimal(const char *text, uint64_t *value);

/* Decimal, or hexadecimal after 0x. */
bool parse_u64(const char *text, uint64_t *value);

/* As parse_u64, from `least` to `most`. */
bool parse_range(const char *text, uint64_t least, uint64_t most, uint64_t *value);

/* A list of these ends with an entry that has no text. */
struct name {
	const char *text;
	uint64_t value;
};

/* One of the names, in upper or lower case. */
bool parse_name(const char *text, const struct name *names, uint64_t *value);

/* A decimal number, perhaps with a fraction, times one of the units, which are powers of ten. */
bool parse_measure(const char *text, const struct name *units, uint64_t most, uint64_t *value);

/* In nanoseconds, from a text such as 50us, 10ms or 1.5s. */
bool parse_duration(const char *text, uint64_t most, uint64_t *value);

/* In bytes, from a decimal number and perhaps K, M, G or T, which are powers of 1024. */
bool parse_size(const char *text, uint64_t most, uint64_t *value);

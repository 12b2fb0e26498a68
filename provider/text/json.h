/*
 * The JSON writer. It streams and never allocates, so that it can trace packets inside a user's
 * program, which may have a JSON library of its own, and decode captures of any size.
 *
 * Set `file`, or else `buffer` and `size`. `key` is NULL in an array and for the outermost value.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
	FILE *file;
	char *buffer;
	size_t size;
	size_t length;	/* more than `size` if the buffer was too small */
	bool is_spaced; /* after colons and commas, for people to read */
	bool needs_comma;
	unsigned int depth;	  /* at most 31 */
	uint32_t arrays, by_line; /* a bit for each open object or array */
};

void json_begin_object(struct json *json, const char *key);
void json_begin_array(struct json *json, const char *key);

/* Gives each member of the object or array that was just begun a line of its own. */
void json_break_lines(struct json *json);

/* Ends the innermost object or array. A newline follows the outermost. */
void json_end(struct json *json);

/* Bytes that are not UTF-8 become U+FFFD. The result is also safe in an HTML script element. */
void json_string(struct json *json, const char *key, const char *text);

void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

/* `whole`, a point, and `fraction` in `places` digits. A double would round a time of day. */
void json_decimal(struct json *json, const char *key, uint64_t whole, uint64_t fraction,
		  unsigned int places);

#include "provider/text/json.h"

#include <string.h>

#include "provider/text/utf8.h"

#define LONGEST_NUMBER 20

static inline void put_bytes(struct json *json, const char *bytes, size_t length)
{
	if (json->file && length == 1)
		putc_unlocked(*bytes, json->file);
	else if (json->file)
		fwrite_unlocked(bytes, 1, length, json->file);
	else if (json->length + length <= json->size)
		memcpy(json->buffer + json->length, bytes, length);
	json->length += length;
}

static inline void put(struct json *json, const char *text)
{
	put_bytes(json, text, strlen(text));
}

static void put_digits(struct json *json, uint64_t value, unsigned int least)
{
	char digits[LONGEST_NUMBER];
	size_t count = 0;

	for (; (value || count < least) && count < sizeof(digits); value /= 10)
		digits[sizeof(digits) - ++count] = (char)('0' + value % 10);
	put_bytes(json, digits + sizeof(digits) - count, count);
}

static void put_quoted(struct json *json, const char *text)
{
	const char *unwritten = text;

	put(json, "\"");
	while (*text) {
		const char *start = text;
		uint32_t character = utf8_next(&text);
		bool is_delimiter = character == '"' || character == '\\';
		char escape[sizeof("\\u10ffff")];

		if (!is_delimiter && character >= ' ' && character != '<' &&
		    character != UTF8_REPLACEMENT)
			continue;
		put_bytes(json, unwritten, (size_t)(start - unwritten));
		snprintf(escape, sizeof(escape), is_delimiter ? "\\%c" : "\\u%04x", character);
		put(json, escape);
		unwritten = text;
	}
	put_bytes(json, unwritten, (size_t)(text - unwritten));
	put(json, "\"");
}

static bool is_innermost(const struct json *json, uint32_t set)
{
	return set >> json->depth & 1;
}

static void put_newline(struct json *json, unsigned int indent)
{
	put(json, "\n");
	while (json->is_spaced && indent--)
		put(json, "  ");
}

static void begin_value(struct json *json, const char *key)
{
	bool is_by_line = is_innermost(json, json->by_line);

	if (json->needs_comma)
		put(json, json->is_spaced && !is_by_line ? ", " : ",");
	if (is_by_line)
		put_newline(json, json->depth);
	if (key) {
		put_quoted(json, key);
		put(json, json->is_spaced ? ": " : ":");
	}
	json->needs_comma = true;
}

static void begin_members(struct json *json, const char *key, const char *bracket)
{
	begin_value(json, key);
	put(json, bracket);
	json->depth++;
	json->needs_comma = false;
}

void json_begin_object(struct json *json, const char *key)
{
	begin_members(json, key, "{");
}

void json_begin_array(struct json *json, const char *key)
{
	begin_members(json, key, "[");
	json->arrays |= 1U << json->depth;
}

void json_break_lines(struct json *json)
{
	json->by_line |= 1U << json->depth;
}

void json_end(struct json *json)
{
	if (is_innermost(json, json->by_line))
		put_newline(json, json->depth - 1);
	put(json, is_innermost(json, json->arrays) ? "]" : "}");
	json->arrays &= ~(1U << json->depth);
	json->by_line &= ~(1U << json->depth);
	json->needs_comma = --json->depth;
	if (!json->depth)
		put(json, "\n");
}

void json_string(struct json *json, const char *key, const char *text)
{
	begin_value(json, key);
	put_quoted(json, text);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	put_digits(json, value, 1);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
	begin_value(json, key);
	put(json, value < 0 ? "-" : "");
	put_digits(json, value < 0 ? -(uint64_t)value : (uint64_t)value, 1);
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	put(json, value ? "true" : "false");
}

void json_null(struct json *json, const char *key)
{
	begin_value(json, key);
	put(json, "null");
}

void json_decimal(struct json *json, const char *key, uint64_t whole, uint64_t fraction,
		  unsigned int places)
{
	json_unsigned(json, key, whole);
	put(json, ".");
	put_digits(json, fraction, places);
}

#include "provider/text/record.h"

#include <string.h>

#include "provider/os/output.h"

#define HEADER_SIZE offsetof(struct record, values)
#define KEY_OFFSET (1 + sizeof(uint64_t))

static void add(struct record *record, enum record_type type, const char *key, uint64_t number,
		const char *text)
{
	size_t text_length = strnlen(text, LONGEST_RECORD_TEXT);
	size_t size = KEY_OFFSET + strlen(key) + 1 + text_length + 1;
	char *next = record->values + record->length;

	if (size > sizeof(record->values) - record->length)
		return;
	record->length += (uint32_t)size;
	*next = (char)type;
	memcpy(next + 1, &number, sizeof(number));
	next = stpcpy(next + KEY_OFFSET, key) + 1;
	for (size_t i = 0; i < text_length; i++)
		next[i] = (char)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
	next[text_length] = '\0';
}

void record_begin(struct record *record, const char *kind)
{
	memset(record, 0, HEADER_SIZE);
	memcpy(record->kind, kind, strnlen(kind, sizeof(record->kind) - 1));
}

void record_number(struct record *record, const char *key, uint64_t value)
{
	add(record, RECORD_UNSIGNED, key, value, "");
}

void record_signed(struct record *record, const char *key, int64_t value)
{
	add(record, RECORD_SIGNED, key, (uint64_t)value, "");
}

void record_flag(struct record *record, const char *key, bool value)
{
	add(record, RECORD_FLAG, key, value, "");
}

void record_hex(struct record *record, const char *key, uint64_t value)
{
	add(record, RECORD_HEX, key, value, "");
}

void record_qpn(struct record *record, const char *key, uint32_t qpn)
{
	add(record, RECORD_QPN, key, qpn, "");
}

void record_text(struct record *record, const char *key, const char *text)
{
	add(record, RECORD_TEXT, key, 0, text);
}

void record_sentence(struct record *record, const char *key, const char *text)
{
	add(record, RECORD_SENTENCE, key, 0, text);
}

void record_symbol(struct record *record, const char *key, const char *words)
{
	char symbol[64] = "";

	for (size_t i = 0; words[i] && i < sizeof(symbol) - 1; i++) {
		symbol[i] = (char)(words[i] == ' ' ? '_' : words[i]);
		if (words[i] >= 'a' && words[i] <= 'z')
			symbol[i] = (char)(words[i] - 'a' + 'A');
	}
	record_text(record, key, symbol);
}

/* Returns the string at `*cursor` and moves past it, or NULL if it runs past the record's end. */
static const char *next_string(const struct record *record, size_t *cursor)
{
	const char *string, *end;

	if (*cursor >= record->length)
		return NULL;
	string = record->values + *cursor;
	end = memchr(string, '\0', record->length - *cursor);
	if (!end)
		return NULL;
	*cursor += (size_t)(end - string) + 1;
	return string;
}

bool record_next(const struct record *record, size_t *cursor, struct record_value *value)
{
	if (*cursor + KEY_OFFSET > record->length)
		return false;
	value->type = (enum record_type)record->values[*cursor];
	memcpy(&value->number, record->values + *cursor + 1, sizeof(value->number));
	*cursor += KEY_OFFSET;
	value->key = next_string(record, cursor);
	value->text = next_string(record, cursor);
	return value->key && value->text;
}

void record_store(const struct record *record, int fd)
{
	output_write(fd, record, HEADER_SIZE + record->length);
}

bool record_load(struct record *record, const char *bytes, size_t length, size_t *cursor)
{
	if (length - *cursor < HEADER_SIZE)
		return false;
	memcpy(record, bytes + *cursor, HEADER_SIZE);
	if (record->length > sizeof(record->values) ||
	    record->length > length - *cursor - HEADER_SIZE)
		return false;
	record->kind[sizeof(record->kind) - 1] = '\0';
	memcpy(record->values, bytes + *cursor + HEADER_SIZE, record->length);
	*cursor += HEADER_SIZE + record->length;
	return true;
}

#include "provider/text/record.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "provider/os/output.h"
#include "transport/base/util.h"

#define LONGEST_TEXT 400

__attribute__((format(printf, 3, 4))) static void add(struct record *record, const char *key,
						      const char *format, ...)
{
	size_t room = sizeof(record->text) - sizeof("}\n") - record->length;
	char value[2 * LONGEST_TEXT + sizeof("\"\"")];
	char *end = record->text + record->length;
	va_list arguments;
	int length;

	va_start(arguments, format);
	vsnprintf(value, sizeof(value), format, arguments);
	va_end(arguments);
	length = record->json ? snprintf(end, room, "%s\"%s\":%s", record->is_empty ? "" : ",", key,
					 value)
			      : snprintf(end, room, " %s=%s", key, value);
	if (length < 0 || (size_t)length >= room)
		return;
	record->length += (size_t)length;
	record->is_empty = false;
}

void record_begin(struct record *record, bool json, const char *kind)
{
	record->json = json;
	record->is_empty = true;
	record->length =
		(size_t)(stpcpy(stpcpy(record->text, kind), json ? " {" : "") - record->text);
}

void record_begin_event(struct record *record, bool json, int pid, const char *event)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	record->json = json;
	record->is_empty = false;
	record->length = (size_t)snprintf(record->text, sizeof(record->text),
					  json ? "{\"time\":%lld.%06ld,\"pid\":%d,\"event\":\"%s\""
					       : "%lld.%06ld %d %-9s",
					  (long long)now.tv_sec, now.tv_nsec / 1000, pid, event);
}

void record_number(struct record *record, const char *key, uint64_t value)
{
	add(record, key, "%" PRIu64, value);
}

void record_signed(struct record *record, const char *key, int64_t value)
{
	add(record, key, "%" PRId64, value);
}

void record_flag(struct record *record, const char *key, bool value)
{
	add(record, key, "%s", value ? "true" : "false");
}

void record_hex(struct record *record, const char *key, uint64_t value)
{
	add(record, key, record->json ? "%" PRIu64 : "0x%" PRIx64, value);
}

void record_qpn(struct record *record, const char *key, uint32_t qpn)
{
	add(record, key, record->json ? "%u" : "0x%06x", qpn);
}

void record_text(struct record *record, const char *key, const char *text)
{
	bool needs_quotes = record->json || !*text || strpbrk(text, " \"\\=");
	char safe[2 * LONGEST_TEXT + 1];
	char *end = safe;

	for (size_t i = 0; text[i] && i < LONGEST_TEXT; i++) {
		if (text[i] == '"' || text[i] == '\\')
			*end++ = '\\';
		*end++ = (char)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
	}
	*end = '\0';
	add(record, key, needs_quotes ? "\"%s\"" : "%s", safe);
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

bool record_write(struct record *record, int fd)
{
	char *end = stpcpy(record->text + record->length, record->json ? "}\n" : "\n");

	return output_print(fd, record->text, (size_t)(end - record->text));
}

#include "provider/text/record_format.h"

#include <inttypes.h>

#include "provider/os/output.h"

/* Less than PIPE_BUF, so that a line is never torn. A value that does not fit is left out. */
#define LINE_SIZE 2048

static void quote(const char *text, struct value_text *result)
{
	const char *mark = !*text || strpbrk(text, " \"\\=") ? "\"" : "";
	char *end = stpcpy(result->text, mark);

	for (size_t i = 0; text[i] && i < LONGEST_RECORD_TEXT; i++) {
		if (text[i] == '"' || text[i] == '\\')
			*end++ = '\\';
		*end++ = text[i];
	}
	stpcpy(end, mark);
}

void record_value_text(const struct record_value *value, struct value_text *result)
{
	if (value->type >= RECORD_TEXT)
		quote(value->text, result);
	else if (value->type == RECORD_FLAG)
		quote(value->number ? "true" : "false", result);
	else if (value->type == RECORD_SIGNED)
		snprintf(result->text, sizeof(result->text), "%" PRId64, (int64_t)value->number);
	else if (value->type == RECORD_UNSIGNED)
		snprintf(result->text, sizeof(result->text), "%" PRIu64, value->number);
	else
		snprintf(result->text, sizeof(result->text), "0x%0*" PRIx64,
			 value->type == RECORD_QPN ? 6 : 1, value->number);
}

void record_value_json(const struct record_value *value, struct json *json)
{
	if (value->type >= RECORD_TEXT)
		json_string(json, value->key, value->text);
	else if (value->type == RECORD_FLAG)
		json_bool(json, value->key, value->number);
	else if (value->type == RECORD_SIGNED)
		json_signed(json, value->key, (int64_t)value->number);
	else
		json_unsigned(json, value->key, value->number);
}

static size_t text_line(char *line, const struct record *record, int pid, struct timespec now)
{
	size_t length =
		(size_t)snprintf(line, LINE_SIZE, "%lld.%06ld %d %-9s", (long long)now.tv_sec,
				 now.tv_nsec / 1000, pid, record->kind);
	struct record_value value;
	struct value_text text;

	for (size_t cursor = 0; record_next(record, &cursor, &value);) {
		size_t added;

		record_value_text(&value, &text);
		added = (size_t)snprintf(line + length, LINE_SIZE - length, " %s=%s", value.key,
					 text.text);
		if (added < LINE_SIZE - length)
			length += added;
	}
	line[length] = '\n';
	return length + 1;
}

static size_t json_line(char *line, const struct record *record, int pid, struct timespec now)
{
	struct json json = { .buffer = line, .size = LINE_SIZE };
	struct record_value value;

	json_begin_object(&json, NULL);
	json_decimal(&json, "time", (uint64_t)now.tv_sec, (uint64_t)now.tv_nsec / 1000, 6);
	json_signed(&json, "pid", pid);
	json_string(&json, "event", record->kind);
	for (size_t cursor = 0; record_next(record, &cursor, &value);) {
		size_t before = json.length;

		record_value_json(&value, &json);
		if (json.length + strlen("}\n") > json.size)
			json.length = before;
	}
	json_end(&json);
	return json.length;
}

bool record_trace(const struct record *record, int pid, bool as_json, int fd)
{
	char line[LINE_SIZE];
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return output_print(fd, line, (as_json ? json_line : text_line)(line, record, pid, now));
}

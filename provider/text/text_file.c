#include "provider/text/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "provider/text/utf8.h"

#define BYTE_ORDER_MARK 0xfeff

static int read_bytes(const char *path, char *bytes, size_t size, size_t *length)
{
	FILE *file = fopen(path, "re");
	int error;

	if (!file)
		return -errno;
	*length = fread(bytes, 1, size, file);
	error = ferror(file) ? -errno : 0;
	fclose(file);
	return error;
}

/* `text` has room for twice `length`. Returns whether all of it was text. */
static bool decode(char *bytes, size_t length, char *text)
{
	size_t room = 2 * length;
	char *end = text;
	iconv_t converter;

	/* Other bytes pass as they are, so that a comment may be in any code page. */
	if (strncmp(bytes, "\xff\xfe", 2) != 0 && strncmp(bytes, "\xfe\xff", 2) != 0) {
		memcpy(text, bytes, length);
		return strlen(text) == length;
	}
	converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return false;
	iconv(converter, &bytes, &length, &end, &room);
	iconv_close(converter);
	return !length && text + strlen(text) == end;
}

/* Returns the number of the last line. */
static unsigned int tidy(char *text)
{
	unsigned int line = 1;
	char *end = text;

	for (const char *next = text; *next;) {
		const char *start = next;
		uint32_t character = utf8_next(&next);

		if (character == '\r' || character == '\n') {
			next += character == '\r' && *next == '\n';
			*end++ = '\n';
			line++;
		} else if (character == 0xa0 || character == 0x202f) {
			*end++ = ' ';
		} else if (character != BYTE_ORDER_MARK || (end > text && end[-1] != '\n')) {
			memmove(end, start, (size_t)(next - start));
			end += next - start;
		}
	}
	*end = '\0';
	return line;
}

static int load(const char *path, size_t most, char *bytes, char *text, struct complaint *complaint)
{
	size_t length = 0;
	int error = bytes && text ? read_bytes(path, bytes, most + 1, &length) : -ENOMEM;
	unsigned int line;
	bool is_text;

	if (error)
		return complain(complaint, error, "cannot read '%.300s': %s", path,
				strerror(-error));
	if (length > most)
		return complain(complaint, -EFBIG,
				"'%.300s' is too large; give text of at most %zu KiB", path,
				most / 1024);
	is_text = decode(bytes, length, text);
	line = tidy(text);
	if (!is_text)
		return complain(complaint, -EINVAL,
				"%.300s:%u: U+0000 or broken UTF-16; save the file as UTF-8 text",
				path, line);
	return 0;
}

int text_file_read(const char *path, size_t most, char **text, struct complaint *complaint)
{
	char *bytes = calloc(most + 1, 1);
	int error;

	*text = calloc(most + 1, 2);
	error = load(path, most, bytes, *text, complaint);
	free(bytes);
	if (error) {
		free(*text);
		*text = NULL;
	}
	return error;
}

#include "provider/text/complaint.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "provider/text/utf8.h"

/* Controls, odd spaces, and marks of direction or of no width. */
static bool is_invisible(uint32_t c)
{
	return c < ' ' || (c >= 0x7f && c <= 0xa0) || c == 0xad || c == 0x61c ||
	       (c >= 0x2000 && c <= 0x200f) || (c >= 0x2028 && c <= 0x202f) ||
	       (c >= 0x205f && c <= 0x206f) || c == 0x3000 || (c >= 0xfe00 && c <= 0xfe0f) ||
	       c == 0xfeff || (c >= 0xe0000 && c <= 0xe01ef);
}

__attribute__((format(printf, 3, 0))) static void word(struct complaint *complaint, size_t at,
						       const char *format, va_list arguments)
{
	char raw[sizeof(complaint->text)];

	vsnprintf(raw, sizeof(raw), format, arguments);
	complaint->text[at] = '\0';
	for (const char *next = raw; *next;) {
		const char *start = next;
		uint32_t character = utf8_next(&next);
		char shown[sizeof("<U+ffffffff>")];

		if (is_invisible(character) || character == UTF8_REPLACEMENT)
			snprintf(shown, sizeof(shown), "<U+%04X>", character);
		else
			snprintf(shown, sizeof(shown), "%.*s", (int)(next - start), start);
		if (at + strlen(shown) >= sizeof(complaint->text))
			return;
		at = (size_t)(stpcpy(complaint->text + at, shown) - complaint->text);
	}
}

int complain(struct complaint *complaint, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	word(complaint, 0, format, arguments);
	va_end(arguments);
	return error;
}

void complaint_add(struct complaint *complaint, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	word(complaint, strlen(complaint->text), format, arguments);
	va_end(arguments);
}

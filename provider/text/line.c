#include "provider/text/line.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "provider/os/output.h"
#include "transport/base/util.h"

void line_add(struct line *line, const char *format, ...)
{
	size_t room = sizeof(line->text) - 1 - line->length;
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(line->text + line->length, room, format, arguments);
	va_end(arguments);
	if (length > 0)
		line->length += min_u64((size_t)length, room - 1);
}

void line_say(struct line *line)
{
	line->text[line->length] = '\n';
	output_print(STDERR_FILENO, line->text, line->length + 1);
	line->text[line->length] = '\0';
}

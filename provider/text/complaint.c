#include "provider/text/complaint.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void word(struct complaint *complaint, size_t at,
						       const char *format, va_list arguments)
{
	vsnprintf(complaint->text + at, sizeof(complaint->text) - at, format, arguments);
	for (char *c = complaint->text + at; *c; c++)
		if ((unsigned char)*c < ' ' || *c == '\x7f')
			*c = '?';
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

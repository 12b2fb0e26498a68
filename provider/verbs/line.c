#include "provider/verbs/line.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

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

void line_write(struct line *line, int fd)
{
	sigset_t pipe_signal, before;

	sigemptyset(&pipe_signal);
	sigaddset(&pipe_signal, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
	line->text[line->length] = '\n';
	if (write(fd, line->text, line->length + 1) < 0 && errno == EPIPE)
		sigtimedwait(&pipe_signal, NULL, &(struct timespec){ 0 });
	line->text[line->length] = '\0';
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

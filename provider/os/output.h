/* Writing to a descriptor that the program or its user owns. */
#pragma once

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "provider/os/guest.h"

/* Between these two, a write raises no SIGPIPE, SIGXFSZ or SIGTTOU, and no handler runs. */
static inline void output_hold_signals(sigset_t *before)
{
	sigset_t all;

	sigfillset(&all);
	sigdelset(&all, SIGSEGV);
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_BLOCK, &all, before);
}

static inline void output_release_signals(const sigset_t *before, ssize_t result)
{
	sigset_t raised;

	if (result == -EPIPE || result == -EFBIG) {
		sigemptyset(&raised);
		sigaddset(&raised, result == -EPIPE ? SIGPIPE : SIGXFSZ);
		sigtimedwait(&raised, NULL, &(struct timespec){ 0 });
	}
	pthread_sigmask(SIG_SETMASK, before, NULL);
}

/* In one piece, and with no signal. It may wait. Returns the bytes, or a negative errno. */
static inline ssize_t output_write(int fd, const void *bytes, size_t length)
{
	sigset_t before;
	ssize_t written;

	output_hold_signals(&before);
	written = writev(fd, &(struct iovec){ (void *)bytes, length }, 1);
	if (written < 0)
		written = -errno;
	/* A pipe whose reader leaves during a long write raises SIGPIPE as well. */
	output_release_signals(&before, written > 0 && (size_t)written < length ? -EPIPE : written);
	return written;
}

/*
 * Prints whole lines, and returns false if they are lost. Inside a program it never waits: what
 * the reader has no room for is written later. STDERR_FILENO means the program's stderr, if any.
 */
static inline bool output_print(int fd, const char *text, size_t length)
{
	if (guest.services)
		return guest.services->print(fd, text, length);
	return output_write(fd, text, length) == (ssize_t)length;
}

/* Prints "uroce: ", the text and a newline on stderr. */
__attribute__((format(printf, 1, 2))) static inline void output_say(const char *format, ...)
{
	char text[PIPE_BUF] = "uroce: ";
	size_t length = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + length, sizeof(text) - length, format, arguments);
	va_end(arguments);
	length = strlen(text);
	text[length] = '\n';
	output_print(STDERR_FILENO, text, length + 1);
}

/* At exit: gives slow readers a limited time to take what is left. */
static inline void output_flush(void)
{
	if (guest.services)
		guest.services->flush();
}

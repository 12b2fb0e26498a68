/* Writing to a descriptor that the program or its user owns. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <sys/uio.h>
#include <time.h>

/* In one piece, and a closed pipe raises no SIGPIPE. Returns the bytes, or a negative errno. */
static inline ssize_t output_write(int fd, const struct iovec *parts, int count)
{
	sigset_t pipe_signal, before;
	ssize_t written;

	sigemptyset(&pipe_signal);
	sigaddset(&pipe_signal, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
	written = writev(fd, parts, count);
	if (written < 0)
		written = -errno;
	if (written == -EPIPE)
		sigtimedwait(&pipe_signal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return written;
}

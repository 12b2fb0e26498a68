/* The functions that close or replace a descriptor. They spare ours, and keep track of stderr. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "provider/preload/hidden.h"
#include "provider/preload/next.h"
#include "provider/preload/printer.h"

DECLARE_NEXT(syscall);

static bool may_close(int fd)
{
	int saved = errno;
	bool may = hidden_before_close(fd);

	if (fd == STDERR_FILENO)
		printer_set_stderr(false);
	errno = saved;
	return may;
}

/* Closing one of ours succeeds, as a program that found it in /proc/self/fd expects. */
DECLARE_NEXT(close);
EXPORT int close(int fd)
{
	return may_close(fd) ? NEXT(close)(fd) : 0;
}

DECLARE_NEXT(fclose);
EXPORT int fclose(FILE *stream)
{
	int saved = errno;

	if (stream && fileno_unlocked(stream) == STDERR_FILENO)
		printer_set_stderr(false);
	errno = saved;
	return NEXT(fclose)(stream);
}

static int close_between(unsigned int first, unsigned int last, int flags)
{
	return (int)NEXT(syscall)(SYS_close_range, first, last, flags);
}

EXPORT int close_range(unsigned int first, unsigned int last, int flags)
{
	/* An empty range shows whether the kernel takes the call, before anything is given up. */
	if (first > last || flags & ~CLOSE_RANGE_UNSHARE || close_between(UINT_MAX, UINT_MAX, 0))
		return close_between(first, last, flags);
	for (unsigned int fd = first; fd <= last && (fd < hidden_limit() || fd <= STDERR_FILENO);
	     fd++) {
		if (may_close((int)fd))
			continue;
		if (first < fd && close_between(first, fd - 1, flags))
			return -1;
		first = fd + 1;
	}
	return first <= last ? close_between(first, last, flags) : 0;
}

DECLARE_NEXT(closefrom);
EXPORT void closefrom(int first)
{
	int fd = first < 0 ? 0 : first;

	if (!close_range(fd, UINT_MAX, 0))
		return;
	for (; fd < (int)hidden_limit() || fd <= STDERR_FILENO; fd++)
		close(fd);
	NEXT(closefrom)(fd);
}

static void before_replace(int from, int to)
{
	int saved = errno;

	if (from != to && (!hidden_is_ours(to) || fcntl(from, F_GETFD) >= 0))
		hidden_before_replace(to);
	errno = saved;
}

/* A file that is opened as 2 is there by chance. One that is duplicated there is meant. */
static int duplicated(int fd)
{
	if (fd == STDERR_FILENO)
		printer_set_stderr(true);
	return fd;
}

DECLARE_NEXT(dup);
EXPORT int dup(int from)
{
	return duplicated(NEXT(dup)(from));
}

DECLARE_NEXT(dup2);
EXPORT int dup2(int from, int to)
{
	before_replace(from, to);
	return duplicated(NEXT(dup2)(from, to));
}

DECLARE_NEXT(dup3);
EXPORT int dup3(int from, int to, int flags)
{
	before_replace(from, to);
	return duplicated(NEXT(dup3)(from, to, flags));
}

#define DEFINE_FREOPEN(name) \
	DECLARE_NEXT(name); \
	EXPORT FILE *name(const char *path, const char *mode, FILE *stream) \
	{ \
		bool is_stderr = stream == stderr; \
		FILE *opened = NEXT(name)(path, mode, stream); \
\
		if (is_stderr && (!opened || fileno(opened) == STDERR_FILENO)) \
			printer_set_stderr(opened); \
		return opened; \
	}

DEFINE_FREOPEN(freopen)
DEFINE_FREOPEN(freopen64)

/* Programs older than glibc's close_range() make the call this way. */
EXPORT long syscall(long number, ...)
{
	long with[6];
	va_list rest;

	va_start(rest, number);
	for (int i = 0; i < 6; i++)
		with[i] = va_arg(rest, long);
	va_end(rest);
	if (number == SYS_close && !may_close((int)with[0]))
		return 0;
	if (number == SYS_close_range)
		return close_range((unsigned int)with[0], (unsigned int)with[1], (int)with[2]);
#ifdef SYS_dup2
	if (number == SYS_dup2) {
		before_replace((int)with[0], (int)with[1]);
		return duplicated((int)NEXT(syscall)(number, with[0], with[1]));
	}
#endif
	if (number == SYS_dup3) {
		before_replace((int)with[0], (int)with[1]);
		return duplicated((int)NEXT(syscall)(number, with[0], with[1], with[2]));
	}
	return NEXT(syscall)(number, with[0], with[1], with[2], with[3], with[4], with[5]);
}

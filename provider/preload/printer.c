#include "provider/preload/printer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "provider/os/clock.h"
#include "provider/os/output.h"
#include "provider/os/own_thread.h"
#include "provider/preload/hidden.h"
#include "transport/base/util.h"

#define MAX_BACKLOGS 4
#define BACKLOG_BYTES ((size_t)8 << 20)
/* At exit: for a reader that takes nothing, and for one that is slow. */
#define STALL_PATIENCE SECOND
#define EXIT_PATIENCE (10 * SECOND)

struct backlog {
	bool is_used;
	int fd; /* our own way to the file; or -1 if the program has taken it */
	struct stat file;
	char *text; /* a ring, mapped on first use */
	size_t taken, added;
	unsigned long lost_lines; /* of stderr */
};

/* Signals are held while the lock is, so that a handler may print or close stderr. */
static struct {
	pthread_mutex_t lock;
	struct backlog backlogs[MAX_BACKLOGS];
	atomic_size_t bytes_left, bytes_written;
	bool knows_stderr, has_stderr;
	struct stat stderr_file;
} printer = { .lock = PTHREAD_MUTEX_INITIALIZER };

struct holder {
	sigset_t signals;
	int cancellation, error;
};

static void lock(struct holder *holder)
{
	holder->error = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &holder->cancellation);
	output_hold_signals(&holder->signals);
	pthread_mutex_lock(&printer.lock);
}

static void unlock(const struct holder *holder, ssize_t result_of_write)
{
	pthread_mutex_unlock(&printer.lock);
	output_release_signals(&holder->signals, result_of_write);
	pthread_setcancelstate(holder->cancellation, NULL);
	errno = holder->error;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

/* What came through exec cannot be close-on-exec, and an unseen dup2() does not make it so. */
static bool may_be_stderr(void)
{
	return fcntl(STDERR_FILENO, F_GETFD) == 0;
}

static void note_stderr(bool is_there)
{
	printer.knows_stderr = true;
	printer.has_stderr = is_there && !fstat(STDERR_FILENO, &printer.stderr_file);
}

static bool find_stderr(struct stat *file)
{
	if (!printer.knows_stderr)
		note_stderr(may_be_stderr());
	return printer.has_stderr && !fstat(STDERR_FILENO, file) &&
	       (is_same(file, &printer.stderr_file) || may_be_stderr());
}

void printer_set_stderr(bool is_there)
{
	struct holder holder;

	if (!hidden_describes_caller())
		return;
	lock(&holder);
	note_stderr(is_there);
	unlock(&holder, 0);
}

bool printer_has_stderr(void)
{
	struct holder holder;
	struct stat file;
	bool is_there;

	lock(&holder);
	is_there = find_stderr(&file);
	unlock(&holder, 0);
	return is_there;
}

/* O_NONBLOCK would be shared with the program, so a pipe or a terminal is opened once more. */
static int reopen_nonblocking(int fd, const struct stat *file)
{
	unsigned int number;
	char path[48];

	/* Opening the master of a pseudo-terminal again would make a new one. */
	if (!S_ISFIFO(file->st_mode) && (!isatty(fd) || !ioctl(fd, TIOCGPTN, &number)))
		return -1;
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd < 0 ? fd : hidden_adopt(fd, NULL);
}

static ssize_t result_of(ssize_t written)
{
	return written < 0 ? -errno : written;
}

/* Returns the bytes or a negative errno: -EAGAIN if the reader has no room. */
static ssize_t write_now(int fd, const struct stat *file, const char *text, size_t length)
{
	struct iovec data = { (void *)text, length };
	ssize_t written;
	int own;

	if (S_ISREG(file->st_mode))
		return result_of(writev(fd, &data, 1));
	if (S_ISSOCK(file->st_mode))
		return result_of(send(fd, text, length, MSG_DONTWAIT));
	written = result_of(pwritev2(fd, &data, 1, -1, RWF_NOWAIT));
	if (written >= 0 || written == -EAGAIN || written == -EPIPE || written == -EBADF)
		return written;
	own = fcntl(fd, F_GETFL) & O_NONBLOCK ? -1 : reopen_nonblocking(fd, file);
	if (own < 0 && !poll(&(struct pollfd){ fd, POLLOUT }, 1, 0))
		return -EAGAIN;
	written = result_of(writev(own < 0 ? fd : own, &data, 1));
	hidden_close(own);
	return written;
}

static bool append(struct backlog *backlog, const char *text, size_t length)
{
	if (backlog->added - backlog->taken + length > BACKLOG_BYTES)
		return false;
	for (size_t i = 0; i < length; i++)
		backlog->text[backlog->added++ % BACKLOG_BYTES] = text[i];
	printer.bytes_left += length;
	return true;
}

static void tell_losses(struct backlog *backlog)
{
	char text[96];
	int length = snprintf(text, sizeof(text),
			      "uroce: %lu lines were lost here, since stderr was not being read.\n",
			      backlog->lost_lines);

	if (append(backlog, text, (size_t)length))
		backlog->lost_lines = 0;
}

/* Whole lines, and no more than a pipe takes in one piece. Returns false once it is finished. */
static bool write_some(struct backlog *backlog)
{
	char text[PIPE_BUF];
	size_t length = min_u64(backlog->added - backlog->taken, sizeof(text));
	const char *last;
	ssize_t written;

	if (!length || !hidden_is_ours(backlog->fd))
		return false;
	for (size_t i = 0; i < length; i++)
		text[i] = backlog->text[(backlog->taken + i) % BACKLOG_BYTES];
	last = memrchr(text, '\n', length);
	written = write_now(backlog->fd, &backlog->file, text,
			    last ? (size_t)(last + 1 - text) : length);
	if (written <= 0)
		return written == -EAGAIN;
	backlog->taken += (size_t)written;
	if (backlog->lost_lines && backlog->added - backlog->taken < BACKLOG_BYTES / 2)
		tell_losses(backlog);
	printer.bytes_written += (size_t)written;
	printer.bytes_left -= (size_t)written;
	return backlog->taken != backlog->added;
}

static void end_backlog(struct backlog *backlog)
{
	printer.bytes_left -= backlog->added - backlog->taken;
	hidden_close(backlog->fd);
	backlog->is_used = false;
}

static void *write_backlog(void *argument)
{
	struct backlog *backlog = argument;
	struct pollfd room = { -1, POLLOUT };
	struct holder holder;

	do {
		if (room.fd >= 0)
			poll(&room, 1, -1);
		lock(&holder);
		room.fd = write_some(backlog) ? backlog->fd : -1;
		if (room.fd < 0)
			end_backlog(backlog);
		unlock(&holder, 0);
	} while (room.fd >= 0);
	return own_thread_end();
}

static void move_backlog(int fd)
{
	struct holder holder;

	lock(&holder);
	for (struct backlog *at = printer.backlogs; at < printer.backlogs + MAX_BACKLOGS; at++) {
		if (!at->is_used || at->fd != fd)
			continue;
		at->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (at->fd >= 0)
			at->fd = hidden_adopt(at->fd, move_backlog);
		hidden_close(fd);
	}
	unlock(&holder, 0);
}

/* With no `file`, one that is free. */
static struct backlog *find_backlog(const struct stat *file)
{
	for (struct backlog *at = printer.backlogs; at < printer.backlogs + MAX_BACKLOGS; at++)
		if (file ? at->is_used && is_same(&at->file, file) : !at->is_used)
			return at;
	return NULL;
}

static struct backlog *begin_backlog(int fd, const struct stat *file)
{
	struct backlog *backlog = find_backlog(NULL);
	pthread_t thread;
	char *text;

	if (!backlog)
		return NULL;
	text = backlog->text ? backlog->text
			     : mmap(NULL, BACKLOG_BYTES, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (text == MAP_FAILED)
		return NULL;
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	*backlog =
		(struct backlog){ true, fd < 0 ? fd : hidden_adopt(fd, move_backlog), *file, text };
	if (backlog->fd < 0 || own_thread_start(&thread, "uroce-print", write_backlog, backlog)) {
		end_backlog(backlog);
		return NULL;
	}
	pthread_detach(thread);
	return backlog;
}

/* Returns the length, or a negative errno. */
static ssize_t print_to(int fd, const struct stat *file, const char *text, size_t length)
{
	struct backlog *backlog = find_backlog(file);
	ssize_t written = backlog ? -EAGAIN : write_now(fd, file, text, length);
	size_t done = written > 0 ? (size_t)written : 0;

	if (done == length || (written < 0 && written != -EAGAIN))
		return written;
	if (!backlog && !S_ISREG(file->st_mode))
		backlog = begin_backlog(fd, file);
	if (!backlog)
		return -ENOSPC;
	/* A trace must not crowd out the explanations: it has half the room. */
	if ((!strncmp(text, "uroce: ", strlen("uroce: ")) ||
	     backlog->added - backlog->taken < BACKLOG_BYTES / 2) &&
	    append(backlog, text + done, length - done))
		return (ssize_t)length;
	backlog->lost_lines += fd == STDERR_FILENO && !strncmp(text, "uroce: ", strlen("uroce: "));
	return -ENOBUFS;
}

bool printer_print(int fd, const char *text, size_t length)
{
	ssize_t result = -EBADF;
	struct holder holder;
	struct stat file;

	lock(&holder);
	if (fd == STDERR_FILENO ? find_stderr(&file) : hidden_is_ours(fd) && !fstat(fd, &file))
		result = print_to(fd, &file, text, length);
	unlock(&holder, result);
	return result >= 0;
}

void printer_flush(void)
{
	static _Atomic uint64_t began, moved_at;
	static atomic_size_t seen;

	if (!printer.bytes_left || !hidden_describes_caller())
		return;
	/* Several destructors come here, and share one allowance. */
	if (!began)
		began = moved_at = clock_now();
	while (printer.bytes_left && clock_now() - began < EXIT_PATIENCE) {
		if (atomic_exchange(&seen, printer.bytes_written) != seen)
			moved_at = clock_now();
		if (clock_now() - moved_at > STALL_PATIENCE)
			return;
		clock_nap(MILLISECOND);
	}
}

/* The backlogs are the parent's to print. */
static void enter_child(void)
{
	pthread_mutex_init(&printer.lock, NULL);
	for (struct backlog *at = printer.backlogs; at < printer.backlogs + MAX_BACKLOGS; at++)
		if (at->is_used)
			end_backlog(at);
	printer.bytes_left = 0;
}

__attribute__((constructor)) static void start(void)
{
	int saved = errno;

	if (!printer.knows_stderr)
		note_stderr(may_be_stderr());
	pthread_atfork(NULL, NULL, enter_child);
	errno = saved;
}

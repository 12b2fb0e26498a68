#include "provider/agent/inspect/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "provider/text/record_format.h"
#include "transport/base/keyed.h"

struct program *program_find(struct list *programs, int pid)
{
	list_for_each(node, programs) {
		struct program *program = container_of(node, struct program, node);

		if (program->pid == pid)
			return program;
	}
	return NULL;
}

struct program *program_get(struct list *programs, int pid)
{
	struct program *program = program_find(programs, pid);

	if (!program) {
		program = calloc(1, sizeof(*program));
		if (!program)
			return NULL;
		program->pid = pid;
		program->stderr_fd = program->trace_fd = -1;
		list_append(programs, &program->node);
	}
	program->users++;
	return program;
}

uint32_t program_draw_psn(struct program *program, bool is_incoming)
{
	/* A series for each side, so that a connection's two PSNs differ under one --seed. */
	uint64_t series = keyed_draw(program->secret, UINT64_MAX - is_incoming);

	return (uint32_t)keyed_draw(series, program->psns_drawn[is_incoming]++);
}

static void replace(int *fd, int by)
{
	if (*fd >= 0)
		close(*fd);
	*fd = by;
}

void program_put(struct program *program)
{
	if (!program || --program->users)
		return;
	replace(&program->stderr_fd, -1);
	replace(&program->trace_fd, -1);
	list_remove(&program->node);
	free(program);
}

/* The program may have closed stderr since, and opened a data file as descriptor 2. */
static int reopen_stderr(const struct program *program)
{
	char path[sizeof("/proc/-2147483648/fd/2")];
	struct stat found;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/fd/2", program->pid);
	fd = S_ISFIFO(program->stderr_file.st_mode) ? trace_file_open(path) : -EBADF;
	if (fd < 0 || (!fstat(fd, &found) && found.st_ino == program->stderr_file.st_ino &&
		       found.st_dev == program->stderr_file.st_dev))
		return fd;
	close(fd);
	return -EBADF;
}

/*
 * A regular file's descriptor is kept, to share its offset. A pipe's is not, if /proc can reopen
 * it later: its reader would see no end of file while the agent held a copy.
 */
static void keep_stderr(struct program *program, int fd)
{
	int again = fstat(fd, &program->stderr_file) ? -1 : reopen_stderr(program);
	bool can_reopen = again >= 0;

	replace(&again, -1);
	replace(&program->stderr_fd, can_reopen ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

static int open_trace(struct program *program, const struct order *order,
		      struct complaint *complaint)
{
	bool uses_own = !order->path[0] && program->own.path[0];
	const char *path = uses_own ? program->own.path : order->path;
	int fd;

	if (*path == '/')
		fd = trace_file_open(path);
	else if (program->stderr_fd >= 0)
		fd = descriptor_adopt(fcntl(program->stderr_fd, F_DUPFD_CLOEXEC, 0));
	else
		fd = reopen_stderr(program);
	if (fd < 0)
		return complain(complaint, fd, "cannot append to %s: %s",
				*path == '/' ? path : "its stderr", strerror(-fd));
	replace(&program->trace_fd, fd);
	fstat(fd, &program->trace_file);
	program->json = uses_own ? program->own.json : order->json;
	return 0;
}

int program_use_cm(struct program *program, const struct trace_target *own, int stderr_fd,
		   struct complaint *complaint)
{
	int error = 0;

	if (program->has_used_cm)
		return 0;
	if (!memchr(own->path, '\0', sizeof(own->path)))
		return -EINVAL;
	program->own = *own;
	if (stderr_fd >= 0)
		keep_stderr(program, stderr_fd);
	if (own->path[0] && !program->order.type)
		program->scope = TRACE_ALL;
	if (program->scope)
		error = open_trace(program, &program->order, complaint);
	/* A closed stderr is no reason to refuse a channel. */
	if (own->path[0] != '/' || program->order.type)
		error = 0;
	program->has_used_cm = !error;
	return error;
}

int program_switch_trace(struct program *program, const struct order *order,
			 struct complaint *complaint)
{
	int error =
		order->scope && program->has_used_cm ? open_trace(program, order, complaint) : 0;

	if (error)
		return error;
	if (!order->scope)
		replace(&program->trace_fd, -1);
	program->order = *order;
	program->scope = (enum trace_scope)order->scope;
	return 0;
}

void program_trace(struct program *program, int pid, struct record *record)
{
	struct pollfd room = { .fd = program->trace_fd, .events = POLLOUT };

	if (program->lost_lines)
		record_number(record, "lines_lost", program->lost_lines);
	if (poll(&room, 1, 0) > 0 && record_trace(record, pid, program->json, program->trace_fd))
		program->lost_lines = 0;
	else
		program->lost_lines++;
}

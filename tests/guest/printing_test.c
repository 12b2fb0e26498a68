/* Explanations go to the program's stderr and nowhere else, and no verb waits for its reader. */
#include <fcntl.h>
#include <pty.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/verbs/fixture/child.h"

static void provoke(void)
{
	struct endpoint *endpoint = pair_open(&rc_shape);
	struct request request = request_for(endpoint, IBV_WR_RDMA_WRITE, SMALL);

	aim(&request, endpoint->remote.address, endpoint->remote.rkey ^ 1);
	PERFORM(endpoint, request, IBV_WC_REM_ACCESS_ERR);
}

static int closed_by_close(void)
{
	close(STDERR_FILENO);
	return memfd_create("data", 0);
}

static int closed_by_fclose(void)
{
	fclose(stderr);
	return memfd_create("data", 0);
}

static int closed_by_close_range(void)
{
	close_range(STDERR_FILENO, STDERR_FILENO, 0);
	return memfd_create("data", 0);
}

static int moved_by_dup2(void)
{
	int log = memfd_create("log", 0);

	close(STDERR_FILENO);
	return dup2(log, STDERR_FILENO);
}

static int moved_by_freopen(void)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", memfd_create("log", 0));
	CHECK(freopen(path, "w", stderr));
	return fileno(stderr);
}

static int too_large_already(void)
{
	CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, 0 }));
	return moved_by_dup2();
}

static const struct change {
	const char *name;
	int (*make)(void);
	bool is_printed_to;
} changes[] = { { "close", closed_by_close },
		{ "fclose", closed_by_fclose },
		{ "close_range", closed_by_close_range },
		{ "dup2", moved_by_dup2, true },
		{ "freopen", moved_by_freopen, true },
		{ "no_sigxfsz", too_large_already } };

static void change_stderr(int line, const void *argument)
{
	const struct change *change = argument;
	struct stat file;

	nic();
	CHECK_EQUAL(change->make(), STDERR_FILENO);
	provoke();
	CHECK(!fstat(STDERR_FILENO, &file));
	CHECK_EQUAL(file.st_size > 0, change->is_printed_to);
}

CASES(only_a_stderr_that_is_meant_is_printed_to, changes)
{
	CHECK_EQUAL(child_wait(child_start(change_stderr, row)), 0);
}

static void resolve_without_stderr(int line, const void *unused)
{
	struct sockaddr_in self = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct rdma_cm_id *id;
	struct stat file;

	CHECK_EQUAL(closed_by_close(), STDERR_FILENO);
	CHECK(!rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	CHECK(!rdma_resolve_addr(id, NULL, (struct sockaddr *)&self, 1000));
	CHECK(!fstat(STDERR_FILENO, &file));
	CHECK_EQUAL(file.st_size, 0);
}

CASE(the_agent_traces_to_no_file_that_merely_got_the_number)
{
	CHECK_EQUAL(child_wait(child_start(resolve_without_stderr, NULL)), 0);
}

static int open_socket(int ends[2])
{
	return socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
}

static int open_terminal(int ends[2])
{
	return openpty(&ends[0], &ends[1], NULL, NULL, NULL);
}

static const struct outlet {
	const char *name;
	int (*open)(int ends[2]);
} outlets[] = { { "pipe", pipe }, { "socket", open_socket }, { "terminal", open_terminal } };

/* Leaves `ends[1]` blocking, and with no room. */
static void open_full(const struct outlet *outlet, int ends[2])
{
	CHECK(!outlet->open(ends));
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	while (write(ends[1], ".", 1) == 1)
		;
	fcntl(ends[1], F_SETFL, 0);
	if (isatty(ends[1]))
		CHECK(!tcflow(ends[1], TCOOFF));
}

static void provoke_and_exit(int line, const void *fd)
{
	dup2(*(const int *)fd, STDERR_FILENO);
	provoke();
	send_to_peer(pair_open(&rc_shape));
	meet(line);
	meet(line);
	exit(0);
}

static void await_explanation(int fd)
{
	static const char wanted[] = "uroce: ";
	size_t matched = 0;
	char byte;

	while (wanted[matched]) {
		CHECK(is_readable(fd, PATIENCE));
		CHECK_EQUAL(read(fd, &byte, 1), 1);
		matched = byte == wanted[matched] ? matched + 1 : 0;
	}
}

CASES(a_full_stderr_holds_up_no_verb_and_loses_no_line, outlets)
{
	struct child child;
	int ends[2];

	open_full(row, ends);
	child = child_start(provoke_and_exit, &ends[1]);
	meet(child.line);
	if (isatty(ends[1]))
		CHECK(!tcflow(ends[1], TCOON));
	await_explanation(ends[0]);
	meet(child.line);
	CHECK_EQUAL(child_wait(child), 0);
	CHECK(!close(ends[0]) && !close(ends[1]));
}

CASE(a_stderr_that_is_never_read_does_not_hold_up_exit)
{
	struct child child;
	int ends[2];

	open_full(&outlets[0], ends);
	child = child_start(provoke_and_exit, &ends[1]);
	meet(child.line);
	meet(child.line);
	CHECK_EQUAL(child_wait(child), 0);
	CHECK(!close(ends[0]) && !close(ends[1]));
}

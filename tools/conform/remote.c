#include "tools/conform/remote.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "provider/os/clock.h"
#include "tools/conform/script/parse.h"
#include "transport/base/address.h"

/* Enough for ssh to ask for a password, and for an emulated machine. */
#define REPLY_TIME (60 * SECOND)
#define EXIT_TIME (2 * SECOND)

static int read_line(struct remote *remote, char line[MAX_LINE_LENGTH], uint64_t deadline)
{
	struct pollfd input = { remote->channel, POLLIN };
	size_t length = 0;

	while (length < MAX_LINE_LENGTH - 1) {
		uint64_t now = clock_now();
		ssize_t count;
		char *end;

		if (now >= deadline || !poll(&input, 1, (int)((deadline - now) / MILLISECOND)))
			return -ETIMEDOUT;
		count = recv(input.fd, line + length, MAX_LINE_LENGTH - 1 - length, MSG_PEEK);
		if (count <= 0)
			return -EPIPE;
		end = memchr(line + length, '\n', count);
		count = recv(input.fd, line + length, end ? end + 1 - line - length : (size_t)count,
			     0);
		if (count <= 0)
			return -EPIPE;
		length += count;
		if (end)
			break;
	}
	line[length] = '\0';
	line[strcspn(line, "\r\n")] = '\0';
	return 0;
}

static int spawn(struct remote *remote, const char *const *command)
{
	posix_spawn_file_actions_t actions;
	int ends[2], error;

	*remote = (struct remote){ .errors = memfd_create("driver-errors", MFD_CLOEXEC) };
	if (remote->errors < 0)
		return -errno;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
		error = -errno;
		close(remote->errors);
		return error;
	}
	remote->channel = ends[0];
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, remote->errors, STDERR_FILENO);
	error = -posix_spawn(&remote->pid, command[0], &actions, NULL, (char *const *)command,
			     environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (error) {
		remote->pid = 0;
		close(remote->channel);
		close(remote->errors);
	}
	return error;
}

int remote_start(struct remote *remote, const char *const *command, struct complaint *complaint)
{
	uint64_t deadline = clock_now() + REPLY_TIME;
	size_t length = strlen(DRIVER_GREETING);
	char line[MAX_LINE_LENGTH];
	int error = spawn(remote, command);

	if (error)
		return complain(complaint, error, "cannot run %s: %s", command[0],
				strerror(-error));
	/* A login may print a banner first. */
	while (!(error = read_line(remote, line, deadline)))
		if (!strncmp(line, DRIVER_GREETING, length) &&
		    address_parse(line + length, &remote->address))
			return 0;
	remote_take_errors(remote, stderr);
	remote_stop(remote);
	return complain(complaint, error, "the driver %s; check --device, --via and --driver",
			error == -EPIPE ? "ended before it was ready" : "did not greet in time");
}

void remote_stop(struct remote *remote)
{
	uint64_t deadline = clock_now() + EXIT_TIME;

	if (!remote->pid)
		return;
	close(remote->channel);
	close(remote->errors);
	while (!waitpid(remote->pid, NULL, WNOHANG)) {
		if (clock_now() > deadline)
			kill(remote->pid, SIGKILL);
		clock_nap(MILLISECOND);
	}
	remote->pid = 0;
}

int remote_ask(struct remote *remote, const struct step *question, struct step *reply,
	       struct complaint *complaint)
{
	char line[MAX_LINE_LENGTH + 1];
	int length = snprintf(line, sizeof(line), "%s\n", step_text(question).text);
	struct mistake mistake;
	int error = send(remote->channel, line, length, MSG_NOSIGNAL) == length
			    ? read_line(remote, line, clock_now() + REPLY_TIME)
			    : -EPIPE;

	if (error)
		return complain(complaint, error, "the driver %s",
				error == -EPIPE ? "ended" : "does not answer");
	if (message_parse(reply, line, &mistake))
		return complain(complaint, -EPROTO, "the driver's reply: %s", mistake.text);
	return 0;
}

void remote_take_errors(struct remote *remote, FILE *file)
{
	char text[4096];
	ssize_t count;

	while ((count = pread(remote->errors, text, sizeof(text), remote->errors_seen)) > 0) {
		remote->errors_seen += count;
		if (file)
			fwrite(text, 1, count, file);
	}
}

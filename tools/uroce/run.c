#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/uroce/command.h"
#include "tools/uroce/device.h"

static int set_variable(const char *name, const char *value, void *context)
{
	return (*value ? setenv(name, value, 1) : unsetenv(name)) ? -errno : 0;
}

static bool is_on_path(const char *name)
{
	const char *rest = getenv("PATH");

	while (rest) {
		int length = (int)strcspn(rest, ":");
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%.*s%s%s", length, rest, length ? "/" : "", name);
		if (!access(path, F_OK))
			return true;
		rest = rest[length] ? rest + length + 1 : NULL;
	}
	return false;
}

/* Returns the errno. execvp() gives EACCES for a mere directory of PATH that it may not search. */
static int execute(char **program)
{
	execvp(*program, program);
	if (errno != EACCES || strchr(*program, '/'))
		return errno;
	return is_on_path(*program) ? EACCES : ENOENT;
}

/* The program takes this process' place, so its status and its signals need no passing on. */
static int run(struct options *options, char **program, struct complaint *complaint)
{
	int error;

	if (!*program)
		return complain(complaint, -EINVAL,
				"no program to run; try `uroce run -- ibv_devinfo`");
	error = device_prepare(options, set_variable, complaint);
	if (error)
		return error;
	error = execute(program);
	complain(complaint, -error, "cannot run '%.300s': %s", *program, strerror(error));
	print_complaint(complaint);
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const struct subcommand run_subcommand = {
	.name = "run",
	.operands = "-- PROGRAM [ARGS...]",
	.summary = "run a program with the device " DEVICE_NAME,
	.description =
		"Runs PROGRAM, which sees the RDMA device " DEVICE_NAME ", as do its children.\n"
		"The exit status is PROGRAM's; 125 if uroce itself fails, 126 if PROGRAM\n"
		"cannot be run, and 127 if it is not found.",
	.flag_groups = FLAGS_DEVICE,
	.run = run,
};

#include "tools/uroce/trace_switch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "provider/os/private_file.h"
#include "provider/text/parse.h"
#include "tools/uroce/agents.h"
#include "tools/uroce/command.h"

struct switching {
	struct order order;
	unsigned int programs, failures;
};

static bool is_json_name(const char *name)
{
	const char *suffix = strrchr(name, '.');

	return suffix && (!strcmp(suffix, ".json") || !strcmp(suffix, ".jsonl"));
}

int trace_settle(struct options *options, int how, struct complaint *complaint)
{
	struct trace_target *target = &options->settings.trace;
	const char *name = options->trace;
	int fd, error;

	if (!name)
		return 0;
	if (!options->has_trace_format)
		target->json = is_json_name(name);
	if (!strcmp(name, TRACE_TO_STDERR) || !strcmp(name, "/dev/stderr")) {
		memcpy(target->path, TRACE_TO_STDERR, sizeof(TRACE_TO_STDERR));
		return 0;
	}
	/* Each process opens it again by its name, to append. */
	fd = private_file_open(name, O_NONBLOCK | how);
	error = fd < 0 || !realpath(name, target->path) ? -errno : 0;
	if (fd >= 0)
		close(fd);
	if (error)
		complain(complaint, error,
			 "cannot write '%.300s': %s; give --trace a file to create, or -", name,
			 strerror(-error));
	return error;
}

static void report(struct switching *switching, const struct found_program *program)
{
	static const char *const outcomes[] = { "off", "on for the CM", "on" };
	const char *outcome = outcomes[switching->order.scope];
	int pid = program->summary.pid;
	struct complaint line;

	switching->programs++;
	if (program->error) {
		switching->failures++;
		complain(&line, 0, "pid %d (%s): %s", pid, process_name(pid).text,
			 program->complaint.text[0] ? program->complaint.text
						    : strerror(-program->error));
		print_complaint(&line);
		return;
	}
	/* A complaint replaces control characters. */
	complain(&line, 0, "pid %d (%s): tracing is %s%s", pid, process_name(pid).text, outcome,
		 program->standing ? " once the process goes on" : "");
	puts(line.text);
}

static int switch_agent(struct found_agent *agent, void *context, struct complaint *complaint)
{
	struct switching *switching = context;
	int pid = switching->order.pid;

	if (agent->standing)
		return complain(complaint, -ETIMEDOUT, "the agent on %s (pid %d) is %s",
				agent->overview.addresses.text, agent->pid,
				standing_name(agent->standing));
	agent_order(agent, &switching->order);
	for (uint32_t i = 0; i < agent->overview.program_count; i++) {
		const struct found_program *program = &agent->programs[i];

		if ((!pid || pid == program->summary.pid) && program->standing != STANDING_GONE)
			report(switching, program);
	}
	return 0;
}

static int parse_operands(const struct options *options, char **operands, struct order *order,
			  struct complaint *complaint)
{
	const char *pid = operands[0] ? operands[1] : NULL;
	uint64_t number;

	if (!operands[0] ||
	    (strcasecmp(operands[0], "on") != 0 && strcasecmp(operands[0], "off") != 0))
		return complain(complaint, -EINVAL, "say on or off; see `uroce trace --help`");
	if (!strcasecmp(operands[0], "on"))
		order->scope = options->cm_only ? TRACE_CM : TRACE_ALL;
	if (!pid)
		return 0;
	if (operands[2])
		return complain(complaint, -EINVAL, "unexpected '%.200s'; give one PID",
				operands[2]);
	if (!parse_range(pid, 1, INT32_MAX, &number))
		return complain(complaint, -EINVAL, "'%.200s' is not a PID", pid);
	order->pid = (int32_t)number;
	return 0;
}

static int run(struct options *options, char **operands, struct complaint *complaint)
{
	struct switching switching = { .order.kind = ORDER_TRACE };
	struct order *order = &switching.order;
	int result = parse_operands(options, operands, order, complaint);

	if (!result && order->scope)
		result = trace_settle(options, O_APPEND, complaint);
	if (result)
		return result;
	order->json = options->settings.trace.json;
	memcpy(order->path, options->settings.trace.path, sizeof(order->path));
	result = agents_visit(options, switch_agent, &switching, complaint);
	if (result < 0)
		return result;
	if (switching.programs)
		return switching.failures ? EXIT_FAILURE : EXIT_SUCCESS;
	if (order->pid)
		complain(complaint, 0,
			 "pid %d is not using " DEVICE_NAME "; `uroce stat` lists those that are",
			 order->pid);
	else
		complain(complaint, 0, "no program of this user is using " DEVICE_NAME " here");
	print_complaint(complaint);
	return EXIT_FAILURE;
}

const struct subcommand trace_subcommand = {
	.name = "trace",
	.operands = "on|off [PID]",
	.summary = "switch tracing in running programs",
	.description =
		"Switches tracing in one program, or in all of yours that use a device now. A "
		"trace\n"
		"goes to the file given here, else to the program's own, else to its stderr.\n"
		"The exit status is 1 if there is no such program, or if one cannot be switched.",
	.flag_groups = FLAGS_SWITCH | FLAGS_AGENTS,
	.run = run,
};

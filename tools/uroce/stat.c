#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "provider/os/clock.h"
#include "tools/trace/quote.h"
#include "tools/uroce/agents.h"
#include "tools/uroce/command.h"
#include "tools/uroce/stat_counters.h"

#define CLEAR_SCREEN "\033[H\033[J"
#define WHY " why=\""

/* The kinds of record. In JSON each is an array, named with an s. */
static const char *const kinds[] = { "listener", "connection", "qp", "srq", "cq", "mr", "mw" };
static const char *const scopes[] = { "off", "cm", "on" };

struct showing {
	bool json;
	const char *comma;
};

/* A QP's last value is a sentence, which gets a line of its own. */
static void print_text_record(const char *line, size_t length)
{
	const char *why = memmem(line, length, WHY, strlen(WHY));

	printf("    %.*s\n", (int)(why ? (size_t)(why - line) : length), line);
	if (why)
		printf("      %.*s\n", (int)(length - (size_t)(why - line) - sizeof(WHY)),
		       why + strlen(WHY));
}

static void print_records(const char *records, const char *kind, bool json)
{
	size_t skip = strlen(kind) + 1;
	const char *comma = "";

	for (const char *end; records && (end = strchr(records, '\n')); records = end + 1) {
		size_t length = (size_t)(end - records);

		if (strncmp(records, kind, skip - 1) != 0 || records[skip - 1] != ' ')
			continue;
		if (json)
			printf("%s%.*s", comma, (int)(length - skip), records + skip);
		else
			print_text_record(records, length);
		comma = ",";
	}
}

static void print_json_program(const struct found_program *program)
{
	const struct program_summary *summary = &program->summary;

	printf("{\"pid\":%d,\"name\":", summary->pid);
	put_json_string(stdout, process_name(summary->pid).text);
	printf(",\"status\":\"%s\",\"trace\":\"%s\",\"counters\":",
	       standing_name(program->standing), scopes[summary->scope]);
	print_counters(summary->counters, true, "");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		printf(",\"%ss\":[", kinds[i]);
		print_records(program->records, kinds[i], true);
		putchar(']');
	}
	putchar('}');
}

static void print_text_program(const struct found_program *program)
{
	const struct program_summary *summary = &program->summary;
	struct complaint name;

	/* For its care with control characters. */
	complain(&name, 0, "%s", process_name(summary->pid).text);
	printf("  process %d (%s): %s, trace %s%s\n", summary->pid, name.text,
	       standing_name(program->standing), scopes[summary->scope],
	       program->standing && summary->takes_orders ? "; its QPs cannot be shown" : "");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		print_records(program->records, kinds[i], false);
	if (summary->takes_orders)
		print_counters(summary->counters, false, "    ");
}

static void print_json_heading(const struct found_agent *agent)
{
	fputs("{\"name\":\"" DEVICE_NAME "\",\"addresses\":[\"", stdout);
	for (const char *next = agent->overview.addresses.text; *next; next++)
		printf(*next == ',' ? "\"%c\"" : "%c", *next);
	printf("\"],\"port\":%d,\"netdev\":", agent->port);
	put_json_string(stdout, agent->overview.netdev);
	printf(",\"agent_pid\":%d,\"status\":\"%s\",\"counters\":", agent->pid,
	       standing_name(agent->standing));
	print_counters(agent->overview.counters, true, "");
	fputs(",\"processes\":[", stdout);
}

static void print_text_heading(const struct found_agent *agent)
{
	printf(DEVICE_NAME " on %s port %d: agent %d %s\n", agent->overview.addresses.text,
	       agent->port, agent->pid, standing_name(agent->standing));
	if (!agent->standing)
		print_counters(agent->overview.counters, false, "  ");
}

static int show_agent(struct found_agent *agent, void *context, struct complaint *complaint)
{
	struct showing *showing = context;
	const char *comma = "";

	agent_order(agent, &(struct order){ .kind = ORDER_DESCRIBE, .json = showing->json });
	fputs(showing->comma, stdout);
	showing->comma = showing->json ? "," : "\n";
	(showing->json ? print_json_heading : print_text_heading)(agent);
	for (uint32_t i = 0; i < agent->overview.program_count; i++) {
		if (agent->programs[i].standing == STANDING_GONE)
			continue;
		fputs(comma, stdout);
		comma = showing->json ? "," : "";
		(showing->json ? print_json_program : print_text_program)(&agent->programs[i]);
	}
	if (showing->json)
		fputs("]}", stdout);
	return 0;
}

static int show(const struct options *options, struct complaint *complaint)
{
	struct showing showing = { options->json, options->json ? "{\"devices\":[" : "" };
	int count = agents_visit(options, show_agent, &showing, complaint);

	if (count < 0)
		return count;
	if (options->json)
		printf("%s]}\n", count ? "" : showing.comma);
	else if (!count)
		puts("no program of this user is using " DEVICE_NAME " here");
	return 0;
}

static int run(struct options *options, char **operands, struct complaint *complaint)
{
	bool redraws = options->watch && !options->json && isatty(STDOUT_FILENO);

	for (;;) {
		int error;

		if (redraws)
			fputs(CLEAR_SCREEN, stdout);
		error = show(options, complaint);
		if (error || !options->watch || fflush(stdout))
			return error;
		clock_nap(SECOND);
		if (!options->json && !redraws)
			putchar('\n');
	}
}

const struct subcommand stat_subcommand = {
	.name = "stat",
	.summary = "show running programs, what their QPs wait for, and counters",
	.description =
		"Shows your devices in this network namespace: their counters, and each process\n"
		"with its listeners, connections, QPs, CQs and MRs. It says what each QP waits "
		"for.",
	.flag_groups = FLAGS_AGENTS | FLAGS_STAT | FLAGS_JSON,
	.run = run,
};

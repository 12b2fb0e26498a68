/* `uroce conform`: sets the bench up, plays the scripts and reports. */
#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "provider/os/private_file.h"
#include "tools/conform/catalog.h"
#include "tools/conform/player.h"
#include "tools/uroce/command.h"

#define DEFAULT_PATIENCE 10
#define DEFAULT_CAPTURES "conform-failures"

struct session {
	const struct options *options;
	char parts[PATH_MAX - NAME_MAX]; /* lib/uroce */
	struct address_text own_device;	 /* where to start a uroce; empty for the user's device */
	struct bench bench;
	struct junit junit;
	unsigned int counts[JUNIT_OUTCOMES];
};

ENTRY const size_t options_size = sizeof(struct options);
static void list_script(const char *name, const char *purpose)
{
	struct complaint line;

	/* It shows invisible characters by their codes. */
	complain(&line, 0, "%-38s %s", name, purpose);
	puts(line.text);
}

ENTRY subcommand_function conform_entry;

static void find_parts(struct session *session)
{
	static const char anchor;
	char path[sizeof(session->parts)];
	Dl_info module = { "" };

	dladdr(&anchor, &module);
	snprintf(path, sizeof(path), "%s", module.dli_fname);
	snprintf(session->parts, sizeof(session->parts), "%s", dirname(path));
}

/* The tester's socket claims a pair of addresses, which no other run and no default uroce has. */
static int open_on_loopback(struct session *session, struct complaint *complaint)
{
	struct cable *cable = &session->bench.cable;
	int error = -EADDRINUSE;

	for (uint8_t pair = 1; pair && error == -EADDRINUSE; pair++) {
		struct in6_addr device = address_from_ipv4((uint8_t[]){ 127, 79, pair, 2 });

		session->own_device = address_text(&device);
		cable->own = address_from_ipv4((uint8_t[]){ 127, 79, pair, 1 });
		error = cable_open(cable);
	}
	if (error)
		return complain(complaint, error,
				"cannot bind UDP port %d on loopback: %s; try another --port",
				cable->port, strerror(-error));
	return 0;
}

static int open_cable(struct session *session, struct complaint *complaint)
{
	const struct options *options = session->options;
	const struct settings *settings = &options->settings;
	struct cable *cable = &session->bench.cable;
	int error;

	cable->port = settings->port ? settings->port : ROCE_PORT;
	if ((options->conform.device || options->conform.via) != !!settings->address_count)
		return complain(complaint, -EINVAL,
				"--addr, the tester's own address, goes with --device or --via");
	if (!settings->address_count)
		return open_on_loopback(session, complaint);
	cable->own = settings->addresses[0];
	cable->ifindex = if_nametoindex(settings->netdev);
	error = cable_open(cable);
	if (error)
		return complain(complaint, error,
				"cannot bind %s, UDP port %d: %s; give an --addr of this machine "
				"that no RDMA device uses",
				address_text(&cable->own).text, cable->port, strerror(-error));
	return 0;
}

static const char *or_else(const char *text, const char *fallback)
{
	return text ? text : fallback;
}

static int start_driver(struct session *session, struct complaint *complaint)
{
	const struct conform_options *options = &session->options->conform;
	struct bench *bench = &session->bench;
	struct address_text tester = address_text(&bench->cable.own);
	char own_driver[PATH_MAX], port[8], shell[PATH_MAX];
	const char *driver = or_else(options->driver, own_driver);
	const char *device = or_else(options->device, "any"), *gid = or_else(options->gid, "any");
	const char *const under_uroce[] = {
		"/proc/self/exe", "run",  "--addr", session->own_device.text,
		"--port",	  port,	  "--",	    driver,
		tester.text,	  device, gid,	    NULL,
	};
	const char *const behind_prefix[] = {
		"/bin/sh", "-c", shell, "sh", driver, tester.text, device, gid, NULL,
	};
	int error;

	snprintf(own_driver, sizeof(own_driver), "%s/uroce-conform-driver", session->parts);
	snprintf(port, sizeof(port), "%d", bench->cable.port);
	if (snprintf(shell, sizeof(shell), "exec %s \"$@\"", or_else(options->via, "")) >= PATH_MAX)
		return complain(complaint, -E2BIG, "--via is too long");
	error = remote_start(&bench->remote,
			     *session->own_device.text ? under_uroce : behind_prefix, complaint);
	bench->cable.device = bench->remote.address;
	if (!error && address_equal(&bench->cable.device, &bench->cable.own))
		return complain(complaint, -EINVAL,
				"%s is the device's address; give another --addr", tester.text);
	return error;
}

static void keep_capture(const struct session *session, const struct entry *entry,
			 const char *bytes, size_t length, FILE *report)
{
	const char *folder = or_else(session->options->conform.captures, DEFAULT_CAPTURES);
	char path[PATH_MAX];
	FILE *file;
	bool is_kept;

	snprintf(path, sizeof(path), "%s/%s.pcap", folder, entry->name);
	for (size_t i = strlen(folder) + 1; i < strlen(path); i++)
		if (path[i] == '/')
			path[i] = '.';
	mkdir(folder, 0777);
	file = private_file_create(path);
	is_kept = file && fwrite(bytes, 1, length, file) == length;
	if (file && fclose(file))
		is_kept = false;
	if (is_kept)
		fprintf(report, "    capture: %s\n", path);
	else
		fprintf(report, "    cannot write %s: %s\n", path, strerror(errno));
}

static void explain(const struct entry *entry, const struct verdict *verdict, FILE *report)
{
	if (verdict->step)
		fprintf(report, "    %s:%u: %s\n", entry->path, verdict->step->line,
			step_text(verdict->step).text);
	else
		fprintf(report, "    %s: after the last line\n", entry->path);
	fprintf(report, "    %s\n", verdict->reason.text);
}

static int play_entry(struct session *session, const struct entry *entry,
		      struct complaint *complaint)
{
	static const char *const words[] = {
		[JUNIT_PASSED] = "pass", [JUNIT_FAILED] = "FAIL", [JUNIT_SKIPPED] = "skip"
	};
	struct bench *bench = &session->bench;
	char *packets = NULL, *details = NULL;
	size_t packets_length, details_length;
	FILE *capture = open_memstream(&packets, &packets_length);
	FILE *report = capture ? open_memstream(&details, &details_length) : NULL;
	struct verdict verdict;

	if (!report) {
		if (capture)
			fclose(capture);
		free(packets);
		return complain(complaint, -ENOMEM, "out of memory");
	}
	cable_start_capture(&bench->cable, capture);
	play_script(bench, &entry->script, &verdict);
	fclose(capture);
	if (verdict.outcome != JUNIT_PASSED)
		explain(entry, &verdict, report);
	if (verdict.outcome == JUNIT_FAILED)
		keep_capture(session, entry, packets, packets_length, report);
	remote_take_errors(&bench->remote, verdict.outcome == JUNIT_FAILED ? report : NULL);
	fclose(report);

	printf("%s %s\n%s", words[verdict.outcome], entry->name, details);
	fflush(stdout);
	junit_add(&session->junit, entry->name, verdict.outcome, verdict.reason.text, details);
	session->counts[verdict.outcome]++;
	if (verdict.lost_driver)
		remote_stop(&bench->remote);
	free(packets);
	free(details);
	return 0;
}

static int play_all(struct session *session, const struct catalog *catalog,
		    struct complaint *complaint)
{
	unsigned int patience = session->options->conform.patience, *counts = session->counts;
	int error = open_cable(session, complaint);

	if (error)
		return error;
	session->bench.patience = (patience ? patience : DEFAULT_PATIENCE) * SECOND;
	for (size_t i = 0; i < catalog->count && !error; i++) {
		if (!session->bench.remote.pid)
			error = start_driver(session, complaint);
		if (!error)
			error = play_entry(session, &catalog->entries[i], complaint);
	}
	remote_stop(&session->bench.remote);
	close(session->bench.cable.fd);
	if (error)
		return error;
	printf("%u passed, %u failed, %u skipped\n", counts[JUNIT_PASSED], counts[JUNIT_FAILED],
	       counts[JUNIT_SKIPPED]);
	return counts[JUNIT_FAILED] > 0;
}

static int play_and_report(struct session *session, const struct catalog *catalog,
			   struct complaint *complaint)
{
	struct complaint closing;
	int status = junit_open(&session->junit, session->options->junit, "conform", complaint);
	int error;

	if (status)
		return status;
	status = play_all(session, catalog, complaint);
	error = junit_close(&session->junit, status < 0 ? &closing : complaint);
	return error ? error : status;
}

static int load(const struct session *session, char **operands, struct catalog *catalog,
		struct complaint *complaint)
{
	char shipped[PATH_MAX];
	int error = 0;

	snprintf(shipped, sizeof(shipped), "%s/conform", session->parts);
	if (!*operands)
		error = catalog_add(catalog, shipped, complaint);
	while (*operands && !error)
		error = catalog_add(catalog, *operands++, complaint);
	if (error)
		return error;
	if (catalog->mistakes)
		return complain(complaint, -EINVAL, "nothing was run: %u script%s a mistake",
				catalog->mistakes, catalog->mistakes == 1 ? " has" : "s have");
	if (!catalog->count)
		return complain(complaint, -ENOENT, "%s",
				catalog->filter ? "no script matches --filter; see --list"
						: "no script there; their names end in .conform");
	return 0;
}

int conform_entry(struct options *options, char **operands, struct complaint *complaint)
{
	struct catalog catalog = { options->conform.filter };
	struct session session = { options };
	int status;

	find_parts(&session);
	status = load(&session, operands, &catalog, complaint);
	if (!status && !options->conform.list)
		status = play_and_report(&session, &catalog, complaint);
	for (size_t i = 0; !status && options->conform.list && i < catalog.count; i++)
		list_script(catalog.entries[i].name, catalog.entries[i].script.purpose);
	catalog_free(&catalog);
	return status;
}

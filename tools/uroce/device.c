#include "tools/uroce/device.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "provider/host/nodes.h"
#include "provider/ipc/agent_client.h"
#include "provider/os/private_file.h"
#include "tools/uroce/network.h"
#include "tools/uroce/private_dir.h"
#include "tools/uroce/rules.h"
#include "tools/uroce/supervisor.h"
#include "tools/uroce/sysfs.h"
#include "tools/uroce/trace_switch.h"

#define PARTS_FOLDER "lib/uroce"
#define AGENT_FILE "uroce-agent"
#define PRELOAD_FILE "liburoce-preload.so"
/* libibverbs adds the suffix of its own release. */
#define PROVIDER_STEM "liburoce"
/* The tree's link to the parts. */
#define PARTS_LINK "lib"

#define PCAP_MAGIC_NANOSECONDS 0xa1b23c4d
#define PCAP_LINK_ETHERNET 1

struct places {
	char parts[PATH_MAX - NAME_MAX];
	char tree[TREE_PATH_SIZE];
};

static int find_part(const struct places *places, const char *name, int use, char path[PATH_MAX],
		     struct complaint *complaint)
{
	snprintf(path, PATH_MAX, "%s/%s", places->parts, name);
	if (!access(path, use))
		return 0;
	return complain(complaint, -errno,
			"cannot use %s: %s; keep bin/uroce and " PARTS_FOLDER " under one prefix",
			path, strerror(errno));
}

static int find_parts_folder(struct places *places, struct complaint *complaint)
{
	char *prefix = places->parts;
	size_t room = sizeof(places->parts) - sizeof("/" PARTS_FOLDER);
	ssize_t length = readlink("/proc/self/exe", prefix, room);

	if (length < 0 || (size_t)length == room)
		return complain(complaint, -ENOENT, "cannot read /proc/self/exe; mount /proc");
	prefix[length] = '\0';
	for (int level = 0; level < 2; level++) {
		char *slash = strrchr(prefix, '/');

		if (slash)
			*slash = '\0';
	}
	memcpy(prefix + strlen(prefix), "/" PARTS_FOLDER, sizeof("/" PARTS_FOLDER));
	return 0;
}

int find_own_part(const char *name, char path[PATH_MAX], struct complaint *complaint)
{
	struct places places;
	int error = find_parts_folder(&places, complaint);

	return error ? error : find_part(&places, name, R_OK, path, complaint);
}

static int find_parts(struct places *places, struct settings *settings, struct complaint *complaint)
{
	char preload[PATH_MAX];
	int error = find_parts_folder(places, complaint);

	if (!error)
		error = find_part(places, PRELOAD_FILE, R_OK, preload, complaint);
	return error ? error : find_part(places, AGENT_FILE, X_OK, settings->agent, complaint);
}

int device_check_uring(struct complaint *complaint)
{
	struct io_uring_params parameters = { 0 };
	int fd = (int)syscall(SYS_io_uring_setup, 1, &parameters);

	if (fd < 0)
		return complain(
			complaint, -errno,
			"io_uring is blocked here (%s), as by a container's seccomp profile "
			"or kernel.io_uring_disabled; use --io sockets",
			strerror(errno));
	close(fd);
	return 0;
}

static int write_pcap_header(int fd)
{
	const struct {
		uint32_t magic;
		uint16_t major, minor;
		uint32_t unused[2], snap_length, link_type;
	} header = { PCAP_MAGIC_NANOSECONDS, 2, 4, { 0 }, UINT16_MAX, PCAP_LINK_ETHERNET };
	struct stat status;
	ssize_t written;

	/* Each process opens it again by its name, to append. */
	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return -ESPIPE;
	written = write(fd, &header, sizeof(header));
	if (written < 0)
		return -errno;
	return written == sizeof(header) ? 0 : -ENOSPC;
}

static int start_pcap(const char *name, struct settings *settings, struct complaint *complaint)
{
	int fd = private_file_open(name, O_TRUNC | O_NONBLOCK);
	int error = fd < 0 ? -errno : write_pcap_header(fd);

	if (!error && !realpath(name, settings->pcap))
		error = -errno;
	if (fd >= 0)
		close(fd);
	if (!error)
		return 0;
	return complain(
		complaint, error, "cannot write '%.300s': %s; give --pcap a file to create", name,
		error == -ESPIPE || error == -ENXIO ? "not a regular file" : strerror(-error));
}

static int write_tree(const struct settings *settings, enum user user, struct places *places,
		      struct complaint *complaint)
{
	struct tree tree = { 0 };
	int error;

	sysfs_describe(&tree, settings);
	tree_add_link(&tree, PARTS_LINK, places->parts);
	error = tree_publish(&tree, user, places->tree, complaint);
	tree_free(&tree);
	return error;
}

/* The user's libraries stay, and stay first. Ours from an outer `uroce run` does not. */
static int put_preloads(const char *parts, put_variable *put)
{
	const char *rest = getenv("LD_PRELOAD");
	char *list;
	char *end;
	int error;

	rest = rest ? rest : "";
	list = malloc(strlen(rest) + strlen(parts) + sizeof(":/" PRELOAD_FILE));
	if (!list)
		return -ENOMEM;
	for (end = list; *(rest += strspn(rest, ": "));) {
		size_t length = strcspn(rest, ": ");

		memcpy(end, rest, length);
		end[length] = '\0';
		if (strcmp(basename(end), PRELOAD_FILE) != 0)
			end = stpcpy(end + length, ":");
		rest += length;
	}
	stpcpy(stpcpy(end, parts), "/" PRELOAD_FILE);
	error = put("LD_PRELOAD", list, NULL);
	free(list);
	return error;
}

static int put_environment(const struct settings *settings, const struct places *places,
			   put_variable *put)
{
	const char *parts = places->parts;
	char link[TREE_PATH_SIZE + sizeof(PARTS_LINK)];
	char provider[PATH_MAX];
	int error;

	if (!path_suits_loader(parts)) {
		snprintf(link, sizeof(link), "%s/" PARTS_LINK, places->tree);
		parts = link;
	}
	snprintf(provider, sizeof(provider), "%s/" PROVIDER_STEM, parts);
	error = settings_to_environment(settings, put, NULL);
	if (!error)
		error = put(TREE_VARIABLE, places->tree, NULL);
	if (!error)
		error = put("RDMAV_DRIVERS", provider, NULL);
	return error ? error : put_preloads(parts, put);
}

int device_prepare(struct options *options, enum user user, put_variable *put,
		   struct complaint *complaint)
{
	struct settings *settings = &options->settings;
	struct ledger ledger = { .seed = settings->has_seed ? settings->seed : fresh_secret() };
	struct places places;
	int error = rules_gather(&options->faults, &ledger, complaint);

	if (!error)
		error = find_parts(&places, settings, complaint);
	if (!settings->cm_timeout)
		settings->cm_timeout = DEFAULT_CM_TIMEOUT;
	if (!error)
		error = network_settle(settings, complaint);
	if (!error && settings->io == IO_URING)
		error = device_check_uring(complaint);
	if (!error)
		error = agent_check(settings, complaint);
	if (!error)
		error = write_tree(settings, user, &places, complaint);
	/* Last, so that a run that is refused leaves an earlier capture alone. */
	if (!error && options->pcap)
		error = start_pcap(options->pcap, settings, complaint);
	if (!error)
		error = trace_settle(options, O_TRUNC, complaint);
	if (!error)
		error = supervisor_prepare(options, user, &ledger, complaint);
	if (error)
		return error;
	error = put_environment(settings, &places, put);
	if (error)
		complain(complaint, error, "cannot set the environment: %s", strerror(-error));
	return error;
}

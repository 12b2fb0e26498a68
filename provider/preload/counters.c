#include "provider/preload/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "provider/ipc/agent_name.h"
#include "provider/ipc/inquiry.h"
#include "provider/ipc/port_counters.h"
#include "provider/preload/paths.h"

#define ROW(folder, name, value) { folder, #name },
static const struct {
	const char *folder, *name;
} counters[] = { PORT_COUNTERS(ROW) };

/* By the path's last name. Or -1. */
static int find_counter(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	for (int i = 0; i < PORT_COUNTER_COUNT; i++)
		if (!strcmp(name, counters[i].name))
			return i;
	return -1;
}

/* By the inode, so that the file may be reached by any path. */
static bool find_nic(int fd, int counter, struct settings *settings)
{
	struct path_buffer relative, buffer;
	struct stat opened, ours;

	if (fstat(fd, &opened))
		return false;
	for (unsigned int index = 0; !settings_of_nic_at(index, settings); index++) {
		snprintf(relative.text, sizeof(relative.text), PORT_FOLDER "/%s/%s", settings->name,
			 counters[counter].folder, counters[counter].name);
		if (!stat(path_in_tree(relative.text, &buffer), &ours) &&
		    opened.st_ino == ours.st_ino && opened.st_dev == ours.st_dev)
			return true;
	}
	return false;
}

static bool ask(int agent, struct port_counters *values)
{
	struct request request = { .type = REQUEST_PORT_COUNTERS };
	struct descriptors file;
	struct reply reply;
	struct ucred peer;
	bool is_whole;

	if (agent_name_check_peer(agent, &peer) || inquiry_greet(agent) ||
	    inquiry_call(agent, &request, sizeof(request), &reply, &file, 1))
		return false;
	is_whole = pread(file.fds[0], values, sizeof(*values), 0) == sizeof(*values);
	descriptors_close(&file);
	return is_whole;
}

static uint64_t value_of(const char *tree, const struct settings *settings, int index)
{
	int agent = agent_name_connect(&settings->addresses[0], settings->port);
	struct port_counters values;

	if (agent < 0 || !ask(agent, &values))
		values = port_counters_of(tree, settings->name);
	if (agent >= 0)
		descriptor_close(agent);
	return values.values[index];
}

static void replace(int fd, uint64_t value)
{
	char text[sizeof("18446744073709551615\n")];
	int length = snprintf(text, sizeof(text), "%" PRIu64 "\n", value);
	int file = inquiry_new_file();

	if (file < 0)
		return;
	if (pwrite(file, text, (size_t)length, 0) == length)
		dup3(file, fd, fcntl(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
	descriptor_close(file);
}

/* Not inlined: every open passes through its caller, and the settings are large. */
__attribute__((noinline)) static void make_live(const char *tree, int fd, int counter)
{
	struct settings settings;

	if (find_nic(fd, counter, &settings))
		replace(fd, value_of(tree, &settings, counter));
}

void counter_opened(const char *tree, const char *path, int fd)
{
	int saved_errno = errno;
	int index = find_counter(path);
	int cancellation;

	if (index >= 0) {
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
		make_live(tree, fd, index);
		pthread_setcancelstate(cancellation, NULL);
	}
	errno = saved_errno;
}

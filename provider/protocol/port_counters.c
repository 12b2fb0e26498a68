#include "provider/protocol/port_counters.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Beside the tree, which must not change, and which devices of several namespaces may share. */
static int open_totals(const char *tree, int flags)
{
	struct stat network;
	char path[512];

	if (!tree || stat("/proc/self/ns/net", &network) ||
	    (size_t)snprintf(path, sizeof(path), "%s.counters.%ju", tree,
			     (uintmax_t)network.st_ino) >= sizeof(path))
		return -1;
	return open(path, flags | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
}

struct port_counters port_counters_load(const char *tree)
{
	struct port_counters totals = { 0 };
	int fd = open_totals(tree, O_RDONLY);

	if (fd < 0)
		return totals;
	if (read(fd, &totals, sizeof(totals)) != sizeof(totals))
		totals = (struct port_counters){ 0 };
	close(fd);
	return totals;
}

int port_counters_save(const char *tree, const struct port_counters *totals)
{
	int fd = open_totals(tree, O_WRONLY | O_CREAT);
	bool is_saved = fd >= 0 && write(fd, totals, sizeof(*totals)) == sizeof(*totals);

	if (fd >= 0)
		close(fd);
	return is_saved ? 0 : -EIO;
}

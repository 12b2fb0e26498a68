#include "provider/protocol/port_counters.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* A new namespace may get a dead one's inode, but not its cookie, which Linux 5.14 brought. */
static uint64_t network_identity(void)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(uint64_t);
	struct stat network;
	uint64_t cookie = 0;

	if (fd < 0)
		return 0;
	if (getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size) &&
	    !stat("/proc/self/ns/net", &network))
		cookie = network.st_ino;
	close(fd);
	return cookie;
}

/* Beside the tree, which must not change, and which devices of several namespaces may share. */
static int open_totals(const char *tree, int flags)
{
	uint64_t network = network_identity();
	char path[512];

	if (!tree || !network ||
	    (size_t)snprintf(path, sizeof(path), "%s.counters.%ju", tree, (uintmax_t)network) >=
		    sizeof(path))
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

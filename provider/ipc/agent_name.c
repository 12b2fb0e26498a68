#include "provider/ipc/agent_name.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "provider/ipc/message.h"
#include "transport/base/address.h"

#define NAME_PREFIX "uroce/"
/* The flags, type and state of a listener in /proc/net/unix. */
#define LISTENING " 00010000 0005 01 "
/* What the kernel reports for every user that our user namespace does not map. */
#define OVERFLOW_UID 65534

static int open_name(const struct in6_addr *address, uint16_t port, bool take)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int text_length = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
				   NAME_PREFIX "%s/%d", address_text(address).text, port);
	socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)text_length;
	int fd =
		descriptor_adopt(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	int error;

	if (fd < 0)
		return fd;
	if (!(take ? bind(fd, (struct sockaddr *)&name, length)
		   : connect(fd, (struct sockaddr *)&name, length)))
		return fd;
	error = -errno;
	descriptor_close(fd);
	return error;
}

int agent_name_take(const struct in6_addr *address, uint16_t port)
{
	return open_name(address, port, true);
}

int agent_name_connect(const struct in6_addr *address, uint16_t port)
{
	return open_name(address, port, false);
}

static int visit_line(char *line, agent_name_visitor *visit, void *context)
{
	char *name = strstr(line, " @" NAME_PREFIX);
	struct in6_addr address;

	if (!name || !strstr(line, LISTENING))
		return 0;
	name += strlen(" @" NAME_PREFIX);
	if (!address_parse(strsep(&name, "/"), &address) || !name)
		return 0;
	return visit(&address, (uint16_t)strtoul(name, NULL, 10), context);
}

int agent_names_visit(agent_name_visitor *visit, void *context)
{
	/* Not /proc/net, which is gone once the main thread has ended. */
	FILE *sockets = fopen("/proc/thread-self/net/unix", "re");
	char line[512];
	int error = 0;

	if (!sockets)
		return -ENOENT;
	while (!error && fgets(line, sizeof(line), sockets))
		error = visit_line(line, visit, context);
	fclose(sockets);
	return error;
}

static bool every_user_is_mapped(void)
{
	char map[64] = "";
	int fd = open("/proc/self/uid_map", O_RDONLY | O_CLOEXEC);
	bool whole;

	if (fd < 0)
		return false;
	whole = read(fd, map, sizeof(map) - 1) > 0 && strstr(map, " 4294967295\n");
	close(fd);
	return whole;
}

int agent_name_check_peer(int fd, struct ucred *peer)
{
	socklen_t length = sizeof(*peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &length))
		return -errno;
	if (peer->uid != geteuid())
		return -EPERM;
	if (peer->uid != OVERFLOW_UID || every_user_is_mapped())
		return 0;
	/* The number proves nothing here, but the right to signal goes by the real user. */
	return peer->pid > 0 && !kill(peer->pid, 0) ? 0 : -EPERM;
}

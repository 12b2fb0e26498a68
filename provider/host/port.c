#include "provider/host/port.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "transport/base/address.h"

/* The columns of /proc/net/udp that we read. */
enum {
	COLUMN_LOCAL = 1,
	COLUMN_UID = 7,
	COLUMN_INODE = 9,
	COLUMNS
};

struct holder {
	unsigned long uid;
	unsigned long inode;
	bool wildcard;
	long pid;
	char name[32];
};

int port_probe(const struct in6_addr *address, uint16_t port, unsigned int ifindex)
{
	union socket_address name;
	socklen_t length = address_to_socket(address, port, ifindex, &name);
	/* librspreload would turn socket() into an rsocket. */
	int fd = (int)syscall(SYS_socket, name.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int error;

	if (fd < 0)
		return -errno;
	error = bind(fd, &name.any, length) ? -errno : 0;
	close(fd);
	return error;
}

/* The kernel prints an address as one or four 32-bit words in host order, then ":PORT". */
static bool blocks(const char *local, const struct in6_addr *address, uint16_t port, bool *wildcard)
{
	size_t digits = strcspn(local, ":");
	struct in6_addr bound = { 0 };

	if ((digits != 8 && digits != 32) || !local[digits] ||
	    strtoul(local + digits + 1, NULL, 16) != port)
		return false;
	for (size_t i = 0; i < digits / 8; i++) {
		char word[9] = "";

		memcpy(word, local + 8 * i, 8);
		bound.s6_addr32[i] = (uint32_t)strtoul(word, NULL, 16);
	}
	*wildcard = IN6_IS_ADDR_UNSPECIFIED(&bound);
	if (digits == 8)
		bound = address_from_ipv4(&bound);
	return *wildcard || address_equal(&bound, address);
}

static bool find_socket(const char *table, const struct in6_addr *address, uint16_t port,
			struct holder *holder)
{
	FILE *file = fopen(table, "re");
	bool found = false;
	char line[512];

	if (!file)
		return false;
	while (!found && fgets(line, sizeof(line), file)) {
		char *columns[COLUMNS];
		char *rest = NULL;

		for (int i = 0; i < COLUMNS; i++)
			columns[i] = strtok_r(i ? NULL : line, " ", &rest);
		found = columns[COLUMN_INODE] &&
			blocks(columns[COLUMN_LOCAL], address, port, &holder->wildcard);
		if (found) {
			holder->uid = strtoul(columns[COLUMN_UID], NULL, 10);
			holder->inode = strtoul(columns[COLUMN_INODE], NULL, 10);
		}
	}
	fclose(file);
	return found;
}

static void read_name(struct holder *holder)
{
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%ld/comm", holder->pid);
	file = fopen(path, "re");
	if (!file)
		return;
	if (fgets(holder->name, sizeof(holder->name), file))
		holder->name[strcspn(holder->name, "\n")] = '\0';
	fclose(file);
}

static bool find_process(struct holder *holder)
{
	char wanted[64];
	glob_t links;

	snprintf(wanted, sizeof(wanted), "socket:[%lu]", holder->inode);
	if (glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &links))
		return false;
	for (size_t i = 0; i < links.gl_pathc && !holder->pid; i++) {
		char target[sizeof(wanted)] = "";

		if (readlink(links.gl_pathv[i], target, sizeof(target) - 1) > 0 &&
		    !strcmp(target, wanted))
			holder->pid = strtol(links.gl_pathv[i] + strlen("/proc/"), NULL, 10);
	}
	globfree(&links);
	if (holder->pid)
		read_name(holder);
	return holder->pid;
}

/* Words the end of "is taken by ...". */
static void describe_holder(const struct in6_addr *address, uint16_t port, struct complaint *who)
{
	struct holder holder = { .name = "a process" };

	if (!(address_is_ipv4(address) && find_socket("/proc/net/udp", address, port, &holder)) &&
	    !find_socket("/proc/net/udp6", address, port, &holder))
		complain(who, 0, "something that /proc does not show; stop it");
	else if (find_process(&holder))
		complain(who, 0, "%s (pid %ld); stop it", holder.name, holder.pid);
	else if (holder.wildcard && port == DEFAULT_UDP_PORT &&
		 !access("/sys/module/rdma_rxe", F_OK))
		complain(who, 0, "the kernel's Soft-RoCE; unload it (`sudo modprobe -r rdma_rxe`)");
	else
		complain(who, 0, "a process of user %lu (`sudo ss -ulpn` names it); stop it",
			 holder.uid);
}

int port_complain(const struct in6_addr *address, uint16_t port, int error,
		  struct complaint *complaint)
{
	struct address_text name = address_text(address);
	struct complaint who;

	if (error == -EADDRNOTAVAIL)
		return complain(complaint, error,
				"%s is not a usable address of this machine; choose an --addr that "
				"`ip address` shows, and not as tentative",
				name.text);
	if (error == -EACCES)
		return complain(complaint, error,
				"UDP port %d needs privileges; choose a --port above 1023", port);
	if (error != -EADDRINUSE)
		return complain(complaint, error, "cannot bind UDP port %d on %s: %s", port,
				name.text, strerror(-error));
	describe_holder(address, port, &who);
	return complain(complaint, error,
			"UDP port %d on %s is taken by %s, or give both ends another --port", port,
			name.text, who.text);
}

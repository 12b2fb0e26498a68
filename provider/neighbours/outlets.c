#include "provider/neighbours/outlets.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "provider/os/descriptor.h"
#include "provider/os/socket_options.h"
#include "transport/base/address.h"

static struct outlet open_outlet(const struct settings *settings, const struct in6_addr *source)
{
	union socket_address name;
	socklen_t length = address_to_socket(source, 0, settings->ifindex, &name);
	/* Not by socket(), where librspreload would give us an rsocket. */
	int fd = descriptor_adopt(
		(int)syscall(SYS_socket, name.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));

	if (fd < 0)
		return (struct outlet){ -1 };
	/* Nobody reads it, so it gets the smallest buffer. */
	if (!socket_set_roce_options(fd, name.any.sa_family, settings->ifindex) &&
	    !setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ 0 }, sizeof(int)) &&
	    !bind(fd, &name.any, length) && !getsockname(fd, &name.any, &length))
		return (struct outlet){ fd, socket_address_port(&name) };
	descriptor_close(fd);
	return (struct outlet){ -1 };
}

static struct outlet add_outlet(struct outlets *outlets, const struct settings *settings,
				const struct in6_addr *source)
{
	int *sockets = reallocarray(outlets->sockets, outlets->socket_count + 1, sizeof(*sockets));
	struct outlet outlet;

	if (!sockets)
		return (struct outlet){ -1 };
	outlets->sockets = sockets;
	outlet = open_outlet(settings, source);
	if (outlet.fd >= 0)
		sockets[outlets->socket_count++] = outlet.fd;
	return outlet;
}

const struct outlet *outlets_find(struct outlets *outlets, const struct settings *settings,
				  const struct route *route)
{
	unsigned int slot = slot_of_qp(route->dest_qp);
	unsigned int source = 0;
	struct outlet *outlet;

	while (source < settings->address_count &&
	       !address_equal(&settings->addresses[source], &route->source))
		source++;
	/* Slot 0 keeps the device's own port, from which the agent sends to it too. */
	if (!slot || slot >= MAX_SLOTS || source == settings->address_count)
		return NULL;
	if (!outlets->by_slot[source])
		outlets->by_slot[source] = calloc(MAX_SLOTS, sizeof(*outlet));
	if (!outlets->by_slot[source])
		return NULL;
	outlet = &outlets->by_slot[source][slot];
	if (!outlet->fd)
		*outlet = add_outlet(outlets, settings, &route->source);
	return outlet->fd < 0 ? NULL : outlet;
}

void outlets_close(struct outlets *outlets)
{
	for (unsigned int i = 0; i < outlets->socket_count; i++)
		descriptor_close(outlets->sockets[i]);
	for (unsigned int i = 0; i < MAX_ADDRESSES; i++)
		free(outlets->by_slot[i]);
	free(outlets->sockets);
	*outlets = (struct outlets){ 0 };
}

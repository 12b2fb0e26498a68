#include "provider/verbs/multicast.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "provider/protocol/message.h"
#include "provider/protocol/socket_options.h"
#include "provider/verbs/qp.h"
#include "transport/engine/multicast.h"

struct group_socket {
	struct list link;
	struct in6_addr address;
	int fd;
};

static int join(int fd, const struct settings *settings, const struct in6_addr *address)
{
	union socket_address name;
	socklen_t length = address_to_socket(address, settings->port, settings->ifindex, &name);
	bool ipv4 = address_is_ipv4(address);
	struct group_req request = { .gr_interface = settings->ifindex };
	int error = socket_set_roce_options(fd, name.any.sa_family, settings->ifindex);

	memcpy(&request.gr_group, &name, length);
	/* Without this, it would also get the group's traffic from other interfaces. */
	setsockopt(fd, ipv4 ? SOL_IP : SOL_IPV6, ipv4 ? IP_MULTICAST_ALL : IPV6_MULTICAST_ALL,
		   &(int){ 0 }, sizeof(int));
	if (!error &&
	    (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	     bind(fd, &name.any, length) ||
	     setsockopt(fd, ipv4 ? SOL_IP : SOL_IPV6, MCAST_JOIN_GROUP, &request, sizeof(request))))
		error = -errno;
	return error;
}

static void close_socket(struct device *device, struct group_socket *socket)
{
	progress_forget_socket(device, socket->fd);
	udp_detach(device->link, socket->fd);
	descriptor_close(socket->fd);
	list_remove(&socket->link);
	free(socket);
}

static int open_socket(struct device *device, const struct in6_addr *address)
{
	/* Not by socket(), where librspreload would give us an rsocket. */
	int fd = descriptor_adopt((int)syscall(SYS_socket,
					       address_is_ipv4(address) ? AF_INET : AF_INET6,
					       SOCK_DGRAM | SOCK_CLOEXEC, 0));
	struct group_socket *socket;
	int error;

	if (fd < 0)
		return fd;
	socket = malloc(sizeof(*socket));
	if (!socket) {
		descriptor_close(fd);
		return -ENOMEM;
	}
	*socket = (struct group_socket){ .address = *address, .fd = fd };
	list_append(&device->group_sockets, &socket->link);
	error = join(fd, &device->settings, address);
	if (!error)
		error = udp_attach(device->link, address, fd);
	if (!error)
		error = progress_watch_socket(device, fd);
	if (error)
		close_socket(device, socket);
	return error;
}

static int detach(struct device *device, struct qp *qp, struct in6_addr address)
{
	int error = multicast_detach(qp, &address);

	if (error || multicast_find(&device->engine, &address))
		return error;
	list_for_each_safe(node, &device->group_sockets) {
		struct group_socket *socket = container_of(node, struct group_socket, link);

		if (address_equal(&socket->address, &address))
			close_socket(device, socket);
	}
	return 0;
}

static struct in6_addr address_of(const union ibv_gid *gid)
{
	struct in6_addr address;

	memcpy(&address, gid->raw, sizeof(address));
	return address;
}

static int attach(struct device *device, struct qp *qp, struct in6_addr address)
{
	bool is_new = !multicast_find(&device->engine, &address);
	int error = device_check(device);

	if (!error)
		error = multicast_attach(qp, &address);
	if (error || !is_new)
		return error;
	error = open_socket(device, &address);
	if (error)
		multicast_detach(qp, &address);
	return error;
}

static int change(struct ibv_qp *verbs, const union ibv_gid *gid,
		  int (*how)(struct device *, struct qp *, struct in6_addr))
{
	struct device *device = device_of(verbs->context);
	int error;

	device_lock(device);
	/* What has arrived is for those who were members then. */
	progress_drain(device);
	error = how(device, qp_of(verbs), address_of(gid));
	device_unlock(device);
	return verb_result(error);
}

int verb_attach_mcast(struct ibv_qp *verbs, const union ibv_gid *gid, uint16_t lid)
{
	return change(verbs, gid, attach);
}

int verb_detach_mcast(struct ibv_qp *verbs, const union ibv_gid *gid, uint16_t lid)
{
	return change(verbs, gid, detach);
}

void multicast_leave_all(struct context *context)
{
	list_for_each_safe(node, &context->device->engine.groups) {
		struct multicast_group *group = container_of(node, struct multicast_group, link);

		/* Downwards, since the group goes with its last member. */
		for (uint32_t i = group->member_count; i--;)
			if (((struct object *)group->members[i]->owner)->context == context)
				detach(context->device, group->members[i], group->address);
	}
}

void multicast_close_sockets(struct device *device)
{
	list_for_each_safe(node, &device->group_sockets)
		close_socket(device, container_of(node, struct group_socket, link));
}

#include "provider/verbs/multicast.h"

#include <errno.h>
#include <stdlib.h>

#include "provider/ipc/message.h"
#include "provider/verbs/qp.h"
#include "transport/engine/multicast.h"

struct group_socket {
	struct list link;
	struct in6_addr address;
	int fd;
};

static void close_socket(struct device *device, struct group_socket *socket)
{
	progress_forget_socket(device, socket->fd);
	udp_detach(device->link, socket->fd);
	descriptor_close(socket->fd);
	list_remove(&socket->link);
	free(socket);
}

static void leave(struct device *device, struct group_socket *socket)
{
	agent_leave_group(&device->session, &socket->address);
	close_socket(device, socket);
}

static int join(struct device *device, const struct in6_addr *address)
{
	struct group_socket *socket = malloc(sizeof(*socket));
	int fd = socket ? agent_join_group(&device->session, address) : -ENOMEM;
	int error;

	if (fd < 0) {
		/* A reply that we had no descriptor for has made us a member all the same. */
		agent_leave_group(&device->session, address);
		free(socket);
		return fd;
	}
	*socket = (struct group_socket){ .address = *address, .fd = fd };
	list_append(&device->group_sockets, &socket->link);
	error = udp_attach(device->link, address, fd);
	if (!error)
		error = progress_watch_socket(device, fd);
	if (error)
		leave(device, socket);
	else
		neighbours_announce_join(&device->neighbours);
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
			leave(device, socket);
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
	error = join(device, &address);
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

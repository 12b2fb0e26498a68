/* Multicast: the engine's groups, each with a socket from the agent. */
#include <errno.h>
#include <stdlib.h>

#include "provider/nic/state.h"

static void leave(struct nic *nic, struct group_socket *socket)
{
	agent_leave_group(&nic->port.session, &socket->address);
	port_close_group(nic, socket);
}

static int join(struct nic *nic, const struct in6_addr *address)
{
	struct port *port = &nic->port;
	struct group_socket *socket = malloc(sizeof(*socket));
	int fd = socket ? agent_join_group(&port->session, address) : -ENOMEM;
	int error;

	if (fd < 0) {
		/* A reply that we had no descriptor for has made us a member all the same. */
		agent_leave_group(&port->session, address);
		free(socket);
		return fd;
	}
	*socket = (struct group_socket){ .address = *address, .fd = fd };
	list_append(&port->group_sockets, &socket->link);
	error = udp_attach(port->udp, address, fd);
	if (!error)
		error = progress_watch_socket(&nic->progress, fd);
	if (error)
		leave(nic, socket);
	else
		neighbours_announce_join(&port->neighbours);
	return error;
}

static int detach(struct nic *nic, struct qp *qp, const struct in6_addr *address)
{
	int error = multicast_detach(qp, address);

	if (error || multicast_has_group(nic->engine, address))
		return error;
	list_for_each_safe(node, &nic->port.group_sockets) {
		struct group_socket *socket = container_of(node, struct group_socket, link);

		if (address_equal(&socket->address, address))
			leave(nic, socket);
	}
	return 0;
}

static int attach(struct nic *nic, struct qp *qp, const struct in6_addr *address)
{
	bool is_new = !multicast_has_group(nic->engine, address);
	int error = nic_check(nic);

	if (!error)
		error = multicast_attach(qp, address);
	if (error || !is_new)
		return error;
	error = join(nic, address);
	if (error)
		multicast_detach(qp, address);
	return error;
}

static int change(struct object *qp, const struct in6_addr *group,
		  int (*how)(struct nic *, struct qp *, const struct in6_addr *))
{
	struct nic *nic = qp->client->nic;
	int error;

	nic_lock(nic);
	/* What has arrived is for those who were members then. */
	nic_drain(nic);
	error = how(nic, qp->qp, group);
	nic_unlock(nic);
	return error;
}

int nic_attach_group(struct object *qp, const struct in6_addr *group)
{
	return change(qp, group, attach);
}

int nic_detach_group(struct object *qp, const struct in6_addr *group)
{
	return change(qp, group, detach);
}

void groups_leave_all(struct client *client)
{
	list_for_each(node, &client->objects) {
		const struct object *object = container_of(node, struct object, link);
		struct in6_addr group;

		while (object->type->kind == OBJECT_QP && multicast_group_of(object->qp, &group))
			detach(client->nic, object->qp, &group);
	}
}

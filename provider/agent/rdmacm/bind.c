#include "provider/agent/rdmacm/bind.h"

#include <fcntl.h>
#include <unistd.h>

#include "provider/agent/rdmacm/device.h"

#define MAX_BACKLOG 1024

static bool ipv6_binds_alone(void)
{
	int fd = open("/proc/sys/net/ipv6/bindv6only", O_RDONLY | O_CLOEXEC);
	char value = '0';
	bool is_set;

	if (fd < 0)
		return false;
	is_set = read(fd, &value, 1) == 1 && value != '0';
	close(fd);
	return is_set;
}

/* Finds the GID that stands for the address, which is NULL if it names no device. */
static int find_gid(struct rdmacm *rdmacm, const struct endpoint *endpoint,
		    const struct in6_addr **gid)
{
	const struct settings *settings = rdmacm->settings;
	const struct in6_addr *address = &endpoint->address;
	struct host_route route;

	*gid = NULL;
	if (IN6_IS_ADDR_LINKLOCAL(address) && !endpoint->scope)
		return -EINVAL;
	if (device_has_gid(settings, address)) {
		*gid = address;
		return 0;
	}
	if (endpoint_is_wildcard(endpoint))
		return 0;
	if (!address_is_loopback(address) &&
	    (routing_look_up(&rdmacm->routing, address, NULL, endpoint->scope, &route) ||
	     !route.is_local))
		return -EADDRNOTAVAIL;
	if (device_is_loopback(settings))
		*gid = &settings->addresses[0];
	return *gid || address_is_loopback(address) ? 0 : -ENODEV;
}

int bind_id(struct cm_id *id, const struct endpoint *endpoint)
{
	struct binding *source = &id->source;
	const struct in6_addr *gid;
	int error;

	if (id->state != ID_IDLE || endpoint->family == AF_UNSPEC)
		return -EINVAL;
	error = find_gid(id->rdmacm, endpoint, &gid);
	if (error)
		return error;
	source->endpoint = *endpoint;
	source->is_anywhere = !gid;
	if (!id->has_family_option)
		source->is_single_family = endpoint->family == AF_INET || ipv6_binds_alone();
	error = ports_bind(&id->rdmacm->ports, source);
	if (error) {
		source->endpoint = (struct endpoint){ 0 };
		return error;
	}
	id->state = ID_BOUND;
	id->has_device = gid;
	if (gid)
		id->path.local_gid = *gid;
	return 0;
}

int bind_command_ip(struct command *command)
{
	const struct rdma_ucm_bind_ip *in = command->in;
	struct endpoint endpoint;

	return endpoint_from_socket(&endpoint, &in->addr) ? -EINVAL
							  : bind_id(command->id, &endpoint);
}

/* librdmacm tries AF_IB with this when it starts, and keeps to IP when that is refused. */
int bind_command_any(struct command *command)
{
	const struct rdma_ucm_bind *in = command->in;
	struct endpoint endpoint;
	int error = endpoint_from_socket(&endpoint, &in->addr);

	return error ? error : bind_id(command->id, &endpoint);
}

int bind_command_listen(struct command *command)
{
	const struct rdma_ucm_listen *in = command->in;
	struct endpoint wildcard = endpoint_wildcard(AF_INET);
	struct cm_id *id = command->id;
	int error = id->state == ID_BOUND ? 0 : bind_id(id, &wildcard);

	if (!error)
		error = ports_listen(&id->rdmacm->ports, &id->source);
	if (error)
		return error;
	id->state = ID_LISTENING;
	id->backlog = in->backlog && in->backlog < MAX_BACKLOG ? in->backlog : MAX_BACKLOG;
	return 0;
}

/* An IP address and a port of rdma_cm, as a program names them. */
#pragma once

#include <errno.h>

#include "transport/base/address.h"

struct endpoint {
	sa_family_t family; /* AF_UNSPEC until there is one */
	uint16_t port;
	uint32_t scope;
	struct in6_addr address;
};

static inline struct endpoint endpoint_wildcard(sa_family_t family)
{
	return (struct endpoint){ .family = family,
				  .address = family == AF_INET ? address_from_ipv4(&(uint32_t){ 0 })
							       : in6addr_any };
}

static inline bool endpoint_is_wildcard(const struct endpoint *endpoint)
{
	return address_is_ipv4(&endpoint->address) ? !endpoint->address.s6_addr32[3]
						   : IN6_IS_ADDR_UNSPECIFIED(&endpoint->address);
}

/* `name` has the room of a sockaddr_in6. A zeroed one gives AF_UNSPEC. */
static inline int endpoint_from_socket(struct endpoint *endpoint, const void *name)
{
	union socket_address copy;

	memcpy(&copy, name, sizeof(copy));
	*endpoint = (struct endpoint){ .family = copy.any.sa_family };
	if (endpoint->family == AF_UNSPEC)
		return 0;
	if (endpoint->family != AF_INET && endpoint->family != AF_INET6)
		return -EAFNOSUPPORT;
	endpoint->address = address_from_socket(&copy);
	endpoint->port = socket_address_port(&copy);
	endpoint->scope = endpoint->family == AF_INET6 ? copy.v6.sin6_scope_id : 0;
	return 0;
}

/* `name` is zeroed. Returns its length. */
static inline uint16_t endpoint_to_socket(const struct endpoint *endpoint, void *name)
{
	union socket_address copy = { .v6 = { .sin6_family = AF_INET6,
					      .sin6_port = htons(endpoint->port),
					      .sin6_addr = endpoint->address,
					      .sin6_scope_id = endpoint->scope } };
	socklen_t length = endpoint->family == AF_INET6 ? sizeof(copy.v6) : 0;

	if (endpoint->family == AF_INET)
		length = address_to_socket(&endpoint->address, endpoint->port, 0, &copy);
	memcpy(name, &copy, length);
	return (uint16_t)length;
}

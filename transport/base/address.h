/* An address is a GID: an IPv6 address, or an IPv4 address mapped into one (::ffff:a.b.c.d). */
#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>

#define ADDRESS_IPV4_OFFSET 12

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct address_text {
	char text[INET6_ADDRSTRLEN];
};

static inline bool address_is_ipv4(const struct in6_addr *address)
{
	return IN6_IS_ADDR_V4MAPPED(address);
}

static inline bool address_equal(const struct in6_addr *a, const struct in6_addr *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline bool address_is_loopback(const struct in6_addr *address)
{
	return address_is_ipv4(address) ? address->s6_addr[ADDRESS_IPV4_OFFSET] == IN_LOOPBACKNET
					: IN6_IS_ADDR_LOOPBACK(address);
}

static inline bool address_is_multicast(const struct in6_addr *address)
{
	return address_is_ipv4(address) ? IN_MULTICAST(ntohl(address->s6_addr32[3]))
					: IN6_IS_ADDR_MULTICAST(address);
}

/* `ipv4` is four bytes in network order. */
static inline struct in6_addr address_from_ipv4(const void *ipv4)
{
	struct in6_addr address = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

	memcpy(address.s6_addr + ADDRESS_IPV4_OFFSET, ipv4, 4);
	return address;
}

static inline struct in6_addr address_from_socket(const union socket_address *name)
{
	return name->any.sa_family == AF_INET ? address_from_ipv4(&name->v4.sin_addr)
					      : name->v6.sin6_addr;
}

static inline uint16_t socket_address_port(const union socket_address *name)
{
	return ntohs(name->any.sa_family == AF_INET ? name->v4.sin_port : name->v6.sin6_port);
}

/* Returns the length of the name. `ifindex` matters to link-local addresses only. */
static inline socklen_t address_to_socket(const struct in6_addr *address, uint16_t port,
					  unsigned int ifindex, union socket_address *name)
{
	if (address_is_ipv4(address)) {
		name->v4 = (struct sockaddr_in){ .sin_family = AF_INET,
						 .sin_port = htons(port),
						 .sin_addr.s_addr = address->s6_addr32[3] };
		return sizeof(name->v4);
	}
	name->v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6,
					  .sin6_port = htons(port),
					  .sin6_addr = *address,
					  .sin6_scope_id = ifindex };
	return sizeof(name->v6);
}

static inline bool address_parse(const char *text, struct in6_addr *address)
{
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) != 1)
		return inet_pton(AF_INET6, text, address) == 1;
	*address = address_from_ipv4(&ipv4);
	return true;
}

/* For use inside one expression: printf("%s", address_text(&gid).text). */
static inline struct address_text address_text(const struct in6_addr *address)
{
	struct address_text result;

	if (address_is_ipv4(address))
		inet_ntop(AF_INET, address->s6_addr + ADDRESS_IPV4_OFFSET, result.text,
			  sizeof(result.text));
	else
		inet_ntop(AF_INET6, address, result.text, sizeof(result.text));
	return result;
}

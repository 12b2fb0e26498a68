/* Asks the host's routing table. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct routing {
	int fd; /* negative until it is needed */
	uint32_t sequence;
};

struct host_route {
	bool is_local; /* the destination is an address of this machine */
	unsigned int ifindex;
	struct in6_addr gateway; /* or all zeros */
	struct in6_addr source;	 /* the one that the host prefers, or all zeros */
};

void routing_init(struct routing *routing);

/* As `ip route get`. `source` may be NULL, and `ifindex` 0. Fails with the kernel's errno. */
int routing_look_up(struct routing *routing, const struct in6_addr *destination,
		    const struct in6_addr *source, unsigned int ifindex, struct host_route *route);

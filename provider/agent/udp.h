/* The sockets of an address' SO_REUSEPORT group. A socket's place in the group is its slot. */
#pragma once

#include "provider/host/settings.h"

/* Returns a new last socket of the group, or a negative errno. */
int udp_open(const struct settings *settings, const struct in6_addr *address, unsigned int slot);

/* Has the group of `fd` deliver by destination QP; to socket 0 if that names no slot. */
int udp_steer(int fd, unsigned int slot_count);

/* Returns a socket that has joined a multicast group, or a negative errno. */
int udp_open_group(const struct settings *settings, const struct in6_addr *group);

/* Also leaves the group, since senders may still hold copies of the socket. */
void udp_close_group(const struct settings *settings, const struct in6_addr *group, int fd);

/* Discards waiting datagrams, but no more than `most`. */
void udp_discard(int fd, unsigned int most);

/* A UDP link on loopback, by the io that $LINK_IO names, and a plain socket for it to talk to. */
#pragma once

#include "tests/support/suite.h"
#include "transport/link/udp.h"

enum {
	MTU = 1024,
	STEERING_SHIFT = 15,
	MOST_PACKETS = 256,
	LONGEST_DATAGRAM = 65507,
};

struct arrival {
	struct envelope envelope;
	size_t length;
	uint8_t bytes[MAX_PACKET_LENGTH];
};

struct bench {
	struct udp_link *link;
	int link_fd, peer_fd;
	struct route to_self, to_peer;
	struct observer observer;
	struct arrival arrivals[MOST_PACKETS];
	unsigned int arrival_count;
	enum cause drops[MOST_PACKETS];
	unsigned int drop_count;
};

/* Ends the bench before it. The peer is on 127.0.0.2, so it suits only an IPv4 link. */
struct bench *bench_open(const char *address, bool with_gro);

/* Bytes that differ with `number`, from the first one on. */
void fill_packet(uint8_t *bytes, size_t length, unsigned int number);
bool holds_packet(const struct arrival *arrival, size_t length, unsigned int number);

/* Claims and commits, but does not flush. */
void link_send(struct bench *bench, const struct route *route, size_t length, unsigned int number);

/* Receives until there have been this many arrivals and drops together. */
void link_await(struct bench *bench, unsigned int count);

void peer_send(const struct bench *bench, const uint8_t *bytes, size_t length);

/* Takes one datagram, which is a whole run, and returns its length. */
size_t peer_receive(const struct bench *bench, uint8_t bytes[LONGEST_DATAGRAM]);

struct envelope envelope_between(const struct in6_addr *source, const struct in6_addr *destination,
				 uint16_t ip_id);

/* A network in virtual time, whose every mishap follows from a seed. */
#pragma once

#include "transport/base/list.h"
#include "transport/wire/network.h"
#include "transport/wire/packet.h"

struct simulated_config {
	uint64_t seed;
	/* Each is a chance in percent, for each packet. */
	unsigned int loss, duplication, corruption, reordering, pause;
	uint64_t latency;
	uint64_t longest_detour; /* what reordering adds at most */
	uint64_t longest_pause;
	uint32_t window; /* of every lane, or 0 */
	uint32_t lanes;	 /* between two nodes; at least 1 */
};

struct simulated_totals {
	uint64_t sent, lost, duplicated, corrupted, reordered, pauses;
	uint64_t bad_icrcs;
};

struct simulated_network {
	struct simulated_config config;
	struct simulated_totals totals;
	bool is_calm; /* the driver sets it to suspend every mishap but pauses */
	uint64_t random, now;
	struct list nodes;
	struct list flights; /* by time of arrival */
};

struct simulated_node {
	struct network network;
	struct simulated_network *net;
	struct list link;
	struct in6_addr address;
	void (*receive)(struct simulated_node *node, const struct datagram *datagram);
	uint64_t paused_until;
	/* The packet that has been claimed. */
	struct envelope envelope;
	size_t length;
	uint8_t bytes[MAX_PACKET_LENGTH + ICRC_LENGTH];
};

void simulated_init(struct simulated_network *net, const struct simulated_config *config);
void simulated_release(struct simulated_network *net);

/* The caller provides the node's memory. Packets to an address that no node has are lost. */
void simulated_attach(struct simulated_network *net, struct simulated_node *node,
		      const struct in6_addr *address,
		      void (*receive)(struct simulated_node *, const struct datagram *));

/* When the next packet arrives or the next pause ends, or NEVER. */
uint64_t simulated_deadline(const struct simulated_network *net);

/* Moves the clock on, and delivers what has arrived. */
void simulated_advance(struct simulated_network *net, uint64_t now);

/* SplitMix64, so that neighbouring seeds have nothing in common. */
static inline uint64_t simulated_random(uint64_t *state)
{
	uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

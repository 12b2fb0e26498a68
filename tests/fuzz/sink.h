/* A network that checks that what is sent can be decoded, and then loses it. */
#pragma once

#include "tests/fuzz/input.h"
#include "transport/wire/network.h"
#include "transport/wire/packet.h"

struct sink {
	struct network network;
	bool is_paused;
	uint32_t window;
	uint8_t *bytes; /* exactly as long as was claimed, so that ASan sees an overrun */
	size_t length;
};

static inline uint8_t *sink_claim(struct network *network, const struct route *route, size_t length,
				  enum traffic traffic)
{
	struct sink *sink = container_of(network, struct sink, network);

	REQUIRE(length <= MAX_PACKET_LENGTH);
	if (sink->is_paused)
		return NULL;
	free(sink->bytes);
	sink->length = length;
	return sink->bytes = malloc(length);
}

static inline void sink_commit(struct network *network)
{
	struct sink *sink = container_of(network, struct sink, network);
	struct packet packet;

	REQUIRE(!packet_decode(&packet, sink->bytes, sink->length));
}

static inline struct route_traits sink_describe(struct network *network, const struct route *route)
{
	return (struct route_traits){ .window =
					      container_of(network, struct sink, network)->window };
}

static inline bool sink_is_slow(struct network *network, const struct route *route, uint64_t since)
{
	return false;
}

static const struct network_ops sink_ops = { sink_claim, sink_commit, sink_describe, sink_is_slow };

/* What the host's routes do with packets to a peer, in words: for rdma_cm and `uroce doctor`. */
#pragma once

#include "provider/host/settings.h"
#include "provider/os/routing.h"
#include "provider/text/complaint.h"

/* From one of the device's addresses to a peer. */
struct way {
	struct routing *routing;
	const struct settings *settings;
	const struct in6_addr *source; /* or NULL */
	const struct in6_addr *peer;
};

/* Each adds whole sentences, with a space in front. */

/* The route that wins, as `ip route` shows it. */
void word_route(struct complaint *words, const struct way *way);

/* For a route that fails or leaves by another interface: which won, which is ours, and the cure. */
void word_wrong_route(struct complaint *words, const struct way *way);

/* For a peer that does not answer: the route, its next hop, and what to suspect. */
void word_silent_route(struct complaint *words, const struct way *way);

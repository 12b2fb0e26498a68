/*
 * A send costs the same for one small packet as for sixty, so two things may wait a moment for
 * company: an ACK for the program's reply, and a post for the next post. Each waits only while the
 * program's habits say that the company will come, and less readily after each time it did not.
 */
#pragma once

#include <stdbool.h>

#include "transport/base/util.h"

struct habit {
	unsigned int streak; /* times in a row that the program did as hoped */
	unsigned int letdowns;
};

struct batching {
	struct habit replies, bursts;
	uint64_t request_at; /* when the last request came, if no post has followed it */
	uint64_t posted_at, first_deferred_at;
	uint64_t send_time;
	bool holds_ack;
	unsigned int deferred_posts;
};

/* Requests have come, and only their ACK is to be sent. Returns true if it is to be held. */
bool batching_hold_ack(struct batching *batching, uint64_t now);

/* Returns true if the post is to be held. `may_wait` is false if it must not be. */
bool batching_defer_post(struct batching *batching, bool may_wait, uint64_t now);

/* The last post could have waited, and was sent. */
void batching_sent_post(struct batching *batching, uint64_t now);

/* All is about to be sent. `is_late` if the program had gone, and left that to the thread. */
void batching_release(struct batching *batching, bool is_late);

static inline bool batching_holds_any(const struct batching *batching)
{
	return batching->holds_ack || batching->deferred_posts;
}

/*
 * A send system call costs about the same for one small packet as for sixty. So an ACK may be held
 * for the program's reply, and a post for the next post. Each is held only if the program has
 * lately made that call promptly, and less readily after each time that it did not.
 */
#pragma once

#include <stdbool.h>

#include "transport/base/util.h"

struct habit {
	unsigned int streak;   /* times in a row that the call came promptly */
	unsigned int letdowns; /* times that the progress thread had to send what was held */
};

struct batching {
	struct habit replies, bursts;
	uint64_t request_at; /* when the last request came, if no post has followed it */
	uint64_t posted_at, first_deferred_at;
	uint64_t send_time; /* what one send takes on this machine */
	bool holds_ack;
	unsigned int deferred_posts;
};

/* Requests have come, and only their ACK is to be sent. Returns true if it is to be held. */
bool batching_hold_ack(struct batching *batching, uint64_t now);

/* Returns true if the post is to be held. `may_wait` is false if it must not be. */
bool batching_defer_post(struct batching *batching, bool may_wait, uint64_t now);

/* A post that was allowed to wait has been sent instead. Measures how long that took. */
void batching_sent_post(struct batching *batching, uint64_t now);

/* All is about to be sent. `is_late` if the program had gone, and left that to the thread. */
void batching_release(struct batching *batching, bool is_late);

static inline bool batching_holds_any(const struct batching *batching)
{
	return batching->holds_ack || batching->deferred_posts;
}

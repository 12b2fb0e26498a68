#include "transport/driver/batching.h"

#define PROMPT_REPLY (50 * MICROSECOND)
#define BACK_TO_BACK (20 * MICROSECOND)
#define SHORTEST_PATIENCE (30 * MICROSECOND)
#define LONGEST_PATIENCE MILLISECOND

enum {
	/* Holding begins after this many good guesses in a row, doubled for each letdown. */
	SHORTEST_STREAK = 8,
	MAX_LETDOWNS = 10,
	/* After this many good guesses, one letdown is forgiven. */
	FORGIVENESS = 4096,
	FULL_BATCH = 60, /* posts: one GSO send of small packets */
	/* A post may wait for as long as this many sends take on this machine. */
	PATIENCE_IN_SENDS = 8,
};

static bool is_settled(const struct habit *habit)
{
	return habit->streak >= (unsigned int)SHORTEST_STREAK << habit->letdowns;
}

static void confirm(struct habit *habit)
{
	if (!(++habit->streak % FORGIVENESS) && habit->letdowns)
		habit->letdowns--;
}

static void let_down(struct habit *habit)
{
	habit->streak = 0;
	habit->letdowns += habit->letdowns < MAX_LETDOWNS;
}

static uint64_t patience(const struct batching *batching)
{
	uint64_t time = min_u64(PATIENCE_IN_SENDS * batching->send_time, LONGEST_PATIENCE);

	return max_u64(time, SHORTEST_PATIENCE);
}

bool batching_hold_ack(struct batching *batching, uint64_t now)
{
	/* The request before this one got no reply. */
	if (batching->request_at)
		batching->replies.streak = 0;
	batching->request_at = now;
	return batching->holds_ack = is_settled(&batching->replies);
}

bool batching_defer_post(struct batching *batching, bool may_wait, uint64_t now)
{
	bool is_back_to_back = now - batching->posted_at < BACK_TO_BACK + batching->send_time;

	if (batching->request_at && now - batching->request_at < PROMPT_REPLY)
		confirm(&batching->replies);
	batching->request_at = 0;
	batching->posted_at = now;
	if (!may_wait || !is_back_to_back)
		return false;
	confirm(&batching->bursts);
	if (!is_settled(&batching->bursts) || batching->holds_ack)
		return false;
	if (!batching->deferred_posts++)
		batching->first_deferred_at = now;
	return batching->deferred_posts < FULL_BATCH &&
	       now - batching->first_deferred_at < patience(batching);
}

/* The estimate falls at once and rises slowly, so that being preempted does not count. */
void batching_sent_post(struct batching *batching, uint64_t now)
{
	batching->send_time = min_u64(now - batching->posted_at,
				      batching->send_time + batching->send_time / 8 + MICROSECOND);
	batching->posted_at = now;
}

void batching_release(struct batching *batching, bool is_late)
{
	if (is_late && batching->holds_ack)
		let_down(&batching->replies);
	if (is_late && batching->deferred_posts)
		let_down(&batching->bursts);
	batching->holds_ack = false;
	batching->deferred_posts = 0;
}

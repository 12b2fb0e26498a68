#include "tests/support/suite.h"
#include "transport/driver/batching.h"

enum {
	POSTS = 6000,
};

/* Returns how many sends it takes, on a machine where the two steps take these times. */
static int sends_for_posts(uint64_t between_posts, uint64_t for_a_send, bool comes_back)
{
	struct batching batching = { 0 };
	uint64_t now = SECOND;
	int sends = 0;

	for (int post = 0; post < POSTS; post++) {
		now += between_posts;
		if (!batching_defer_post(&batching, true, now)) {
			now += for_a_send;
			batching_release(&batching, false);
			batching_sent_post(&batching, now);
			sends++;
		} else if (!comes_back) {
			batching_release(&batching, true);
		}
	}
	return sends;
}

TEST(a_burst_fills_its_sends_on_a_fast_machine_and_a_slow_one)
{
	CHECK(sends_for_posts(MICROSECOND / 4, 3 * MICROSECOND, true) < POSTS / 50);
	CHECK(sends_for_posts(10 * MICROSECOND, 120 * MICROSECOND, true) < POSTS / 40);
}

TEST(posts_far_apart_never_wait)
{
	CHECK_EQUAL(sends_for_posts(100 * MICROSECOND, 3 * MICROSECOND, true), POSTS);
}

TEST(a_program_that_leaves_its_posts_is_seldom_trusted_again)
{
	CHECK(sends_for_posts(MICROSECOND, 3 * MICROSECOND, false) >= POSTS - 10);
}

#include "provider/faults/tries.h"
#include "tests/support/suite.h"

/* As a request and its ACK do, each on its way out and on its way in. */
TEST(packets_that_share_a_place_keep_their_own_counts)
{
	static struct tries tries;

	for (uint32_t retry = 0; retry < 8; retry++)
		for (uint32_t packet = 1; packet <= TRIES_WAYS; packet++)
			CHECK_EQUAL(tries_count(&tries, 5 + (uint64_t)packet * TRIES_SETS, packet),
				    retry);
}

TEST(a_packet_that_keeps_coming_outlasts_any_number_of_others)
{
	static struct tries tries;

	for (uint32_t retry = 0; retry < 100; retry++) {
		CHECK_EQUAL(tries_count(&tries, 5, 1), retry);
		CHECK_EQUAL(tries_count(&tries, 5, 2 + retry), 0);
	}
}

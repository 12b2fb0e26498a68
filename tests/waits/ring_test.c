/* A failed device and its successor have a lock each, so they must not share an io_uring. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/verbs/fixture/child.h"

static int count_rings(void)
{
	int count = 0;

	for (int fd = 0; fd < 1024; fd++) {
		char path[32], target[32] = "";

		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		count += readlink(path, target, sizeof(target) - 1) > 0 &&
			 strstr(target, "io_uring");
	}
	return count;
}

CASE(a_successor_gets_its_own_ring_and_rings_are_used_again)
{
	struct shape shape = rc_shape;

	send_to_peer(pair_open(&rc_shape));
	if (!count_rings())
		suite_skip("io_uring is not available");
	CHECK_EQUAL(kill(find_agent(), SIGKILL), 0);
	EXPECT_EVENT(IBV_EVENT_DEVICE_FATAL, NULL);
	shape.context = make_context();
	send_to_peer(pair_open(&shape));
	CHECK_EQUAL(count_rings(), 2);

	destroy_all();
	send_to_peer(pair_open(&rc_shape));
	CHECK_EQUAL(count_rings(), 2);
}

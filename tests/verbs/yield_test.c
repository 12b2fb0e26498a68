/* A poll that keeps finding nothing yields the CPU, and much can happen before it has it back. */
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/verbs/fixture/work.h"

enum {
	MOST_POLLS = 100000
};

/* Completes a request during this thread's next yield. */
static _Thread_local struct endpoint *writer;

__attribute__((visibility("default"))) int sched_yield(void)
{
	struct endpoint *from = writer;

	writer = NULL;
	if (from) {
		post_simple(from, IBV_WR_RDMA_WRITE, SMALL);
		settle();
	}
	return (int)syscall(SYS_sched_yield);
}

/* libfabric's rxm goes from an empty poll to rdma_cm's events, and cancels all on a disconnect. */
CASE(poll_returns_what_completed_while_it_yielded)
{
	struct endpoint *from = pair_open(&rc_shape);
	struct ibv_wc wc;
	int count = 0;

	writer = from;
	for (int i = 0; writer && i < MOST_POLLS; i++)
		count = ibv_poll_cq(from->send_cq, 1, &wc);
	CHECK(!writer);
	CHECK_EQUAL(count, 1);
}

/* The death of the agent, which is to a program what a NIC's failure is. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/verbs/fixture/child.h"

CASE(every_context_hears_of_it_and_can_be_torn_down_and_opened_again)
{
	struct ibv_async_event event;
	struct ibv_context *second;
	struct endpoint *from;
	uint64_t receive;

	if (!getenv("VERBS_AGENT_IS_PRIVATE"))
		suite_skip(
			"this kills the agent; set VERBS_AGENT_IS_PRIVATE if nobody else uses it");
	from = pair_open(&rc_shape);
	second = make_context();
	send_to_peer(from);
	receive = receive_anything(from);

	CHECK_EQUAL(kill(find_agent(), SIGKILL), 0);
	EXPECT_EVENT(IBV_EVENT_DEVICE_FATAL, NULL);
	CHECK(is_readable(second->async_fd, PATIENCE));
	CHECK_EQUAL(ibv_get_async_event(second, &event), 0);
	CHECK_EQUAL(event.event_type, IBV_EVENT_DEVICE_FATAL);
	ibv_ack_async_event(&event);
	EXPECT_RECEIVE(from, receive, IBV_WC_WR_FLUSH_ERR);

	destroy_all();
	send_to_peer(pair_open(&rc_shape));
}

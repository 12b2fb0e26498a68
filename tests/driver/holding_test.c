/* When the driver holds an ACK or a post back, and what lets it go. */
#include "tests/driver/rig.h"

/* The program polls a SEND. Returns whether its ACK was held. */
static bool take_request(void)
{
	uint64_t sent;

	peer_sends(IBV_WR_SEND, 1);
	sent = net.totals.sent;
	poll_once();
	CHECK(reap(&ours) > 0);
	return net.totals.sent == sent;
}

/* Returns after how many replies an ACK is held, or -1. That request has yet to be replied to. */
static int replies_until_held(uint64_t thinking_time)
{
	for (int replies = 0; replies < 100; replies++) {
		if (take_request())
			return replies;
		pass(thinking_time);
		post();
		peer_completions();
	}
	return -1;
}

static void start_with_held_ack(void)
{
	rig_start(0);
	poll_until_standby();
	CHECK_EQUAL(replies_until_held(MICROSECOND), 8);
	CHECK_EQUAL(peer_completions(), 0);
}

TEST(after_prompt_replies_an_ack_shares_the_send_of_the_next)
{
	uint64_t sends;

	start_with_held_ack();
	sends = ours.port.sends;
	post();
	CHECK_EQUAL(ours.port.sends, sends + 1);
	CHECK_EQUAL(peer_completions(), 2);
	CHECK(!ours.port.has_deposit);
}

TEST(no_ack_waits_for_a_program_that_replies_slowly)
{
	rig_start(0);
	CHECK_EQUAL(replies_until_held(60 * MICROSECOND), -1);
}

TEST(no_ack_waits_where_it_cannot_be_deposited)
{
	rig_start(0);
	ours.port.link.takes_deposits = false;
	CHECK_EQUAL(replies_until_held(MICROSECOND), -1);
}

TEST(a_held_ack_outlives_its_process)
{
	start_with_held_ack();
	simulated_kill(&ours.port);
	CHECK_EQUAL(peer_completions(), 1);
}

TEST(a_held_ack_leaves_when_the_program_polls_arms_or_drains)
{
	start_with_held_ack();
	poll_once();
	CHECK_EQUAL(peer_completions(), 1);
	start_with_held_ack();
	driver_hand_back(&ours.driver, net.now);
	CHECK_EQUAL(peer_completions(), 1);
	start_with_held_ack();
	driver_drain(&ours.driver, net.now);
	CHECK_EQUAL(peer_completions(), 1);
}

TEST(the_thread_sends_an_abandoned_ack_and_twice_the_replies_are_then_needed)
{
	start_with_held_ack();
	for (int tick = 0; tick < 2; tick++) {
		pass(STANDBY_TICK);
		wake_thread();
	}
	CHECK_EQUAL(peer_completions(), 1);
	CHECK_EQUAL(replies_until_held(MICROSECOND), 16);
}

/* A program that exchanges WRITEs spins on memory, so the thread receives for it. */
TEST(the_thread_holds_the_ack_of_a_write_briefly_and_never_that_of_a_send)
{
	start_with_held_ack();
	post();
	driver_hand_back(&ours.driver, net.now);
	peer_completions();
	wake_thread();
	peer_sends(IBV_WR_RDMA_WRITE, 1);
	wake_thread();
	CHECK_EQUAL(peer_completions(), 0);
	CHECK_EQUAL(wake_up_in(), 100 * MICROSECOND);
	post();
	CHECK_EQUAL(peer_completions(), 2);
	wake_thread();
	peer_sends(IBV_WR_SEND, 1);
	CHECK(!driver_serve(&ours.driver, net.now));
	CHECK_EQUAL(peer_completions(), 1);
}

/* Returns how many of them reach the peer. */
static int post_burst(int count, uint64_t gap)
{
	for (int i = 0; i < count; i++) {
		pass(gap);
		post();
	}
	return peer_completions();
}

TEST(a_burst_of_posts_shares_sends_and_a_poll_sends_the_rest)
{
	int arrived;

	rig_start(0);
	poll_until_standby();
	arrived = post_burst(200, 100);
	CHECK(arrived < 200 && arrived > 200 - 60);
	CHECK(ours.port.sends < 15);
	poll_once();
	CHECK_EQUAL(arrived + peer_completions(), 200);
}

TEST(no_post_waits_unless_the_thread_stands_by_to_send_it)
{
	rig_start(0);
	CHECK_EQUAL(post_burst(200, 100), 200);
}

TEST(no_post_waits_on_an_idle_queue)
{
	rig_start(0);
	poll_until_standby();
	for (int i = 0; i < 100; i++) {
		CHECK_EQUAL(post_burst(1, 100), 1);
		poll_once();
		CHECK_EQUAL(reap(&ours), 1);
	}
}

TEST(the_thread_sends_abandoned_posts)
{
	int arrived;

	rig_start(0);
	poll_until_standby();
	arrived = post_burst(20, 100);
	CHECK(arrived < 20);
	for (int tick = 0; tick < 2; tick++) {
		pass(STANDBY_TICK);
		wake_thread();
	}
	CHECK_EQUAL(arrived + peer_completions(), 20);
}

TEST(a_postponed_post_waits_for_the_thread_or_a_poll)
{
	rig_start(0);
	poll_once();
	enqueue(&ours, IBV_WR_SEND);
	driver_postpone(&ours.driver, 70 * MICROSECOND, net.now);
	CHECK_EQUAL(wake_up_in(), 70 * MICROSECOND);
	CHECK_EQUAL(peer_completions(), 0);
	poll_once();
	CHECK_EQUAL(peer_completions(), 1);
}

/* Who reads the link, the poller or the thread, and how much of it. */
#include "tests/driver/rig.h"

TEST(the_thread_receives_for_a_program_that_makes_no_call)
{
	rig_start(0);
	CHECK(ours.driver.watches_link);
	peer_sends(IBV_WR_SEND, 1);
	wake_thread();
	CHECK_EQUAL(reap(&ours), 1);
	CHECK_EQUAL(peer_completions(), 1);
	CHECK_EQUAL(wake_up_in(), NEVER);
}

TEST(the_sixteenth_poll_puts_the_thread_on_standby)
{
	rig_start(0);
	for (int i = 0; i < 15; i++)
		poll_once();
	CHECK(ours.driver.watches_link && !ours.driver.stands_by);
	poll_once();
	CHECK(!ours.driver.watches_link && ours.driver.stands_by);
	CHECK_EQUAL(wake_up_in(), STANDBY_TICK);
}

TEST(the_thread_takes_over_only_after_a_tick_without_a_poll)
{
	rig_start(0);
	poll_until_standby();
	peer_sends(IBV_WR_SEND, 1);
	pass(STANDBY_TICK);
	wake_thread();
	CHECK_EQUAL(reap(&ours), 0);
	pass(STANDBY_TICK);
	wake_thread();
	CHECK_EQUAL(reap(&ours), 1);
	CHECK(ours.driver.watches_link && !ours.driver.stands_by);
}

TEST(arming_hands_the_link_and_the_timers_back_at_once)
{
	rig_start(0);
	poll_until_standby();
	wake_up_in();
	post();
	CHECK_EQUAL(wake_up_in(), NEVER);
	driver_note_arming(&ours.driver);
	driver_hand_back(&ours.driver, net.now);
	CHECK(ours.driver.watches_link);
	CHECK_EQUAL(wake_up_in(), ACK_TIMEOUT);
}

TEST(polls_of_a_full_cq_lead_to_standby_unless_the_program_uses_events)
{
	for (int uses_events = 0; uses_events < 2; uses_events++) {
		rig_start(0);
		if (uses_events)
			driver_note_arming(&ours.driver);
		peer_sends(IBV_WR_SEND, 1);
		wake_thread();
		for (int i = 0; i < 16; i++)
			poll_once();
		CHECK_EQUAL(ours.driver.stands_by, !uses_events);
	}
}

TEST(a_program_is_expected_to_spin_on_memory_after_writes_with_nothing_outstanding)
{
	rig_start(0);
	peer_sends(IBV_WR_RDMA_WRITE, 1);
	poll_once();
	CHECK(driver_expects_spinning(&ours.driver, ours.qpn));
	post();
	CHECK(!driver_expects_spinning(&ours.driver, ours.qpn));
	peer_completions();
	peer_sends(IBV_WR_SEND, 1);
	poll_once();
	CHECK_EQUAL(reap(&ours), 2);
	CHECK(!driver_expects_spinning(&ours.driver, ours.qpn));
}

TEST(a_poll_reads_past_other_packets_to_its_completion)
{
	rig_start(0);
	ours.port.batch = 4;
	peer_sends(IBV_WR_RDMA_WRITE, 50);
	peer_sends(IBV_WR_SEND, 1);
	poll_once();
	CHECK_EQUAL(reap(&ours), 1);
}

TEST(a_poll_reads_a_bounded_number_of_batches)
{
	rig_start(0);
	ours.port.batch = 4;
	peer_sends(IBV_WR_RDMA_WRITE, 500);
	poll_once();
	CHECK(ours.port.packets_read < 200);
}

TEST(a_drain_answers_all_that_has_come)
{
	rig_start(0);
	ours.port.batch = 4;
	peer_sends(IBV_WR_RDMA_WRITE, 500);
	CHECK(!driver_has_answered(&ours.driver, net.now));
	driver_drain(&ours.driver, net.now);
	CHECK(driver_has_answered(&ours.driver, net.now));
	CHECK_EQUAL(ours.port.answered_until, net.now);
	CHECK_EQUAL(peer_completions(), 500);
}

TEST(a_drain_ends_after_a_buffers_worth_though_more_keeps_coming)
{
	rig_start(0);
	ours.port.batch = 4;
	ours.port.link.capacity = 16 << 10;
	peer_sends(IBV_WR_RDMA_WRITE, 500);
	driver_drain(&ours.driver, net.now);
	CHECK(ours.port.packets_read >= 16 && ours.port.packets_read < 100);
	CHECK(!driver_has_answered(&ours.driver, net.now));
}

TEST(an_unread_ack_is_read_before_its_timer_runs)
{
	rig_start(0);
	ours.port.batch = 4;
	post();
	peer_sends(IBV_WR_RDMA_WRITE, 50);
	peer_completions();
	pass(2 * ACK_TIMEOUT);
	wake_thread();
	CHECK_EQUAL(reap(&ours), 1);
}

TEST(a_process_that_was_stopped_does_not_time_out_on_itself)
{
	rig_start_looped();
	post();
	pass(2 * ACK_TIMEOUT);
	wake_thread();
	CHECK_EQUAL(reap(&ours), 2);
}

static bool peer_finds_us_slow(void)
{
	struct route route = { peer.port.address, ours.port.address, ours.qpn, peer.qpn };

	return peer.port.network.ops->is_slow(&peer.port.network, &route, net.now);
}

TEST(a_sender_is_told_while_its_ack_is_paused)
{
	rig_start(1);
	/* This fills the peer's queue. */
	post();
	peer_sends(IBV_WR_RDMA_WRITE, 1);
	wake_thread();
	CHECK(!driver_has_answered(&ours.driver, net.now));
	CHECK(peer_finds_us_slow());
	CHECK_EQUAL(peer_completions(), 1);
	wake_thread();
	CHECK(driver_has_answered(&ours.driver, net.now));
	CHECK(!peer_finds_us_slow());
}

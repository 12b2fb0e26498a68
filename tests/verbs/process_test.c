/* The device as part of a process: it works by itself, and disturbs nothing. */
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/verbs/fixture/child.h"

enum {
	LENGTH = 60000
};

static struct shape with_short_timeout(void)
{
	struct shape shape = rc_shape;

	shape.attr.timeout = SHORTEST_TIMEOUT;
	return shape;
}

static void be_passive(int line, const void *unused)
{
	struct endpoint *self = connect_over(line, &rc_shape);

	/* Having polled once must not make the device wait for the next poll. */
	CHECK(is_empty(self->recv_cq));
	meet(line);
	meet(line);
}

static struct endpoint *connect_to_passive(struct child child, const struct shape *shape)
{
	struct endpoint *from = connect_over(child.line, shape);

	meet(child.line);
	return from;
}

static void dismiss(struct child child)
{
	meet(child.line);
	CHECK_EQUAL(child_wait(child), 0);
}

CASE(target_needs_to_call_no_verb)
{
	struct child child = child_start(be_passive, NULL);
	struct endpoint *from = connect_to_passive(child, &rc_shape);

	PERFORM(from, request_for(from, IBV_WR_RDMA_READ, LENGTH), IBV_WC_SUCCESS);
	CHECK(got_exactly(from, LENGTH));
	fill_pattern(from->memory, LENGTH, 1);
	PERFORM(from, request_for(from, IBV_WR_RDMA_WRITE, LENGTH), IBV_WC_SUCCESS);
	memset(from->memory, 0, SMALL);
	PERFORM(from, request_for(from, IBV_WR_ATOMIC_FETCH_AND_ADD, SMALL), IBV_WC_SUCCESS);
	CHECK(holds_pattern(from->memory, SMALL, 1, 0));
	dismiss(child);
}

enum {
	ROUNDS = 100
};

/* Neither end polls: each spins on the last byte, as ib_write_lat does. */
static void play(struct endpoint *self, bool serves)
{
	const size_t half = self->shape.memory_size / 2;
	uint8_t *inbox = self->memory + half;

	for (int round = 1; round <= ROUNDS; round++) {
		struct request request = request_for(self, IBV_WR_RDMA_WRITE, half);
		uint64_t deadline = now() + PATIENCE;

		request.wr.send_flags = 0;
		aim(&request, self->remote.address + half, self->remote.rkey);
		if (serves) {
			memset(self->memory, round, half);
			post(self, request);
		}
		while (((volatile uint8_t *)inbox)[half - 1] != round && now() < deadline)
			sched_yield();
		atomic_thread_fence(memory_order_acquire);
		CHECK(inbox[0] == round && !memcmp(inbox, inbox + 1, half - 1));
		if (!serves) {
			memset(self->memory, round, half);
			post(self, request);
		}
	}
}

static void play_over(int line, const void *serves)
{
	struct shape shape = rc_shape;
	struct endpoint *self;

	shape.init.cap.max_send_wr = ROUNDS;
	self = connect_over(line, &shape);
	memset(self->memory, 0, shape.memory_size);
	meet(line);
	play(self, *(const bool *)serves);
	meet(line);
}

CASE(last_byte_lands_last_though_nobody_polls)
{
	const bool yes = true, no = false;
	struct child child = child_start(play_over, &no);

	play_over(child.line, &yes);
	CHECK_EQUAL(child_wait(child), 0);
}

enum departure {
	DESTROY_QP,
	RESET_QP,
	EXIT,
	EXIT_AT_ONCE
};

static const struct {
	const char *name;
	enum departure departure;
} departures[] = {
	{ "destroys_the_qp", DESTROY_QP },
	{ "resets_the_qp", RESET_QP },
	{ "exits", EXIT },
	{ "exits_without_handlers", EXIT_AT_ONCE },
};

static void receive_and_depart(int line, const void *argument)
{
	enum departure departure = *(const enum departure *)argument;
	struct endpoint *self = connect_over(line, &rc_shape);
	uint64_t receive = receive_anything(self);

	meet(line);
	EXPECT_RECEIVE(self, receive, IBV_WC_SUCCESS);
	if (departure == EXIT)
		exit(EXIT_SUCCESS);
	if (departure == DESTROY_QP)
		CHECK_EQUAL(destroy(self->qp), 0);
	if (departure == RESET_QP)
		CHECK_EQUAL(try_move(self, IBV_QPS_RESET), 0);
}

CASES(ack_leaves_though_the_receiver_then, departures)
{
	for (int round = 0; round < 10; round++) {
		struct child child = child_start(receive_and_depart, &row->departure);
		struct endpoint *from = connect_over(child.line, &rc_shape);

		meet(child.line);
		PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_SUCCESS);
		CHECK_EQUAL(child_wait(child), 0);
	}
}

enum {
	/* Enough for the device to expect a reply, and hold the last ACK back for it. */
	REPLIES = 300
};

static void reply_then_die(int line, const void *is_killed)
{
	struct endpoint *self = connect_over(line, &rc_shape);
	uint64_t receive = receive_anything(self);

	meet(line);
	for (int i = 0; i < REPLIES; i++) {
		EXPECT_RECEIVE(self, receive, IBV_WC_SUCCESS);
		receive = receive_anything(self);
		PERFORM(self, request_for(self, IBV_WR_SEND, SMALL), IBV_WC_SUCCESS);
	}
	EXPECT_RECEIVE(self, receive, IBV_WC_SUCCESS);
	if (*(const bool *)is_killed)
		raise(SIGKILL);
}

CASE(ack_that_waits_for_a_reply_leaves_though_the_receiver_dies)
{
	for (int round = 0; round < 6; round++) {
		const bool is_killed = round % 2;
		struct child child = child_start(reply_then_die, &is_killed);
		struct endpoint *from = connect_over(child.line, &rc_shape);

		meet(child.line);
		for (int i = 0; i < REPLIES; i++) {
			uint64_t receive = receive_anything(from);

			PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_SUCCESS);
			EXPECT_RECEIVE(from, receive, IBV_WC_SUCCESS);
			/* Sends the reply's ACK, so that the next message arrives alone. */
			CHECK(is_empty(from->recv_cq));
		}
		PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_SUCCESS);
		CHECK_EQUAL(child_wait(child), is_killed ? SIGKILL : 0);
	}
}

CASE(stopped_peer_is_not_taken_for_dead)
{
	struct shape shape = with_short_timeout();
	struct child child = child_start(be_passive, NULL);
	struct endpoint *from;
	uint64_t send;
	int status;

	shape.with_channel = true;
	from = connect_to_passive(child, &shape);
	CHECK_EQUAL(kill(child.pid, SIGSTOP), 0);
	CHECK_EQUAL(waitpid(child.pid, &status, WUNTRACED), child.pid);
	CHECK_EQUAL(ibv_req_notify_cq(from->send_cq, 0), 0);
	send = post_simple(from, IBV_WR_RDMA_READ, LENGTH);
	/* Twice as long as all its retries would take. */
	CHECK(!is_readable(from->channel->fd, 270 * MILLISECOND));
	CHECK_EQUAL(kill(child.pid, SIGCONT), 0);
	EXPECT_SEND(from, send, IBV_WC_SUCCESS);
	CHECK(got_exactly(from, LENGTH));
	dismiss(child);
}

CASE(killed_peer_is_taken_for_dead)
{
	struct shape shape = with_short_timeout();
	struct child child = child_start(be_passive, NULL);
	struct endpoint *from = connect_to_passive(child, &shape);

	CHECK_EQUAL(kill(child.pid, SIGKILL), 0);
	CHECK(WIFSIGNALED(child_wait(child)));
	PERFORM(from, request_for(from, IBV_WR_RDMA_WRITE, LENGTH), IBV_WC_RETRY_EXC_ERR);
}

static void use_the_device_and_exit(int line, const void *parents)
{
	struct endpoint *from = pair_open(&rc_shape);

	CHECK(from->card.qpn != ((const struct endpoint *)parents)->card.qpn);
	send_to_peer(from);
	meet(line);
	meet(line);
	exit(EXIT_SUCCESS);
}

CASE(forked_child_has_its_own_device_and_leaves_the_parents_alone)
{
	struct endpoint *from = pair_open(&rc_shape);
	uint64_t send = post_simple(from, IBV_WR_SEND, LENGTH), receive;
	struct child child = child_start(use_the_device_and_exit, from);

	meet(child.line);
	receive = receive_anything(from->peer);
	EXPECT_SEND(from, send, IBV_WC_SUCCESS);
	EXPECT_RECEIVE(from->peer, receive, IBV_WC_SUCCESS);
	CHECK(got_exactly(from->peer, LENGTH));
	dismiss(child);
	send_to_peer(from);
	CHECK(!has_event());
}

enum {
	SENDERS = 4,
	BURST = 1000
};

static void send_burst(int line, const void *target)
{
	uint32_t length = 128U << nic()->port.active_mtu;
	struct shape shape = ud_shape;
	struct endpoint *self;

	shape.init.cap.max_send_wr = BURST;
	self = endpoint_open(&shape);
	self->remote = *(const struct card *)target;
	bring_to(self, IBV_QPS_RTS);
	meet(line);
	for (uint32_t i = 1; i <= BURST; i++) {
		struct request request = request_for(self, IBV_WR_SEND_WITH_IMM, length);

		request.wr.imm_data = i;
		request.wr.send_flags = i == BURST ? IBV_SEND_SIGNALED : 0;
		post(self, request);
	}
	EXPECT_SEND(self, self->next_send_id - 1, IBV_WC_SUCCESS);
}

CASE(datagrams_from_many_processes_all_arrive_in_order)
{
	struct {
		uint32_t qpn, count;
	} seen[SENDERS] = { 0 };
	struct child children[SENDERS];
	struct shape shape = ud_shape;
	struct endpoint *self;
	uint64_t receive;

	shape.init.cap.max_recv_wr = shape.cq_size = SENDERS * BURST;
	self = endpoint_open(&shape);
	bring_to(self, IBV_QPS_RTS);
	receive = self->next_receive_id;
	for (int i = 0; i < SENDERS * BURST; i++)
		receive_anything(self);
	for (int i = 0; i < SENDERS; i++)
		children[i] = child_start(send_burst, &self->card);
	for (int i = 0; i < SENDERS; i++)
		meet(children[i].line);
	for (int i = 0; i < SENDERS; i++)
		CHECK_EQUAL(child_wait(children[i]), 0);
	for (int i = 0; i < SENDERS * BURST; i++) {
		struct ibv_wc wc = EXPECT_RECEIVE(self, receive + i, IBV_WC_SUCCESS);
		size_t sender = 0;

		while (sender < SENDERS - 1 && seen[sender].qpn && seen[sender].qpn != wc.src_qp)
			sender++;
		seen[sender].qpn = wc.src_qp;
		CHECK_EQUAL(wc.imm_data, ++seen[sender].count);
	}
}

CASE(no_system_call_is_interrupted_by_traffic_or_by_closing)
{
	struct endpoint *from = pair_open(&rc_shape);
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event event;

	for (int round = 0; round < 20; round++) {
		uint64_t send = post_simple(from, IBV_WR_SEND, LENGTH);

		CHECK(is_empty(from->send_cq));
		receive_anything(from->peer);
		CHECK_EQUAL(epoll_wait(epoll, &event, 1, 2), 0);
		EXPECT_SEND(from, send, IBV_WC_SUCCESS);
	}
	destroy_all();
	CHECK_EQUAL(epoll_wait(epoll, &event, 1, 100), 0);
	close(epoll);
}

/* A thread of the device's that left the signal unblocked would get it, and end the process. */
static void await_blocked_signal(int line, const void *unused)
{
	sigset_t set;

	send_to_peer(pair_open(&rc_shape));
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	CHECK_EQUAL(pthread_sigmask(SIG_BLOCK, &set, NULL), 0);
	CHECK_EQUAL(kill(getpid(), SIGUSR1), 0);
	CHECK_EQUAL(sigwaitinfo(&set, NULL), SIGUSR1);
}

CASE(device_takes_none_of_the_programs_signals)
{
	CHECK_EQUAL(child_wait(child_start(await_blocked_signal, NULL)), 0);
}

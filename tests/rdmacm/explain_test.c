/* What wrong programs are told. It runs on Ethernet, with tries of 134 ms. */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/rdmacm/fixture/cm.h"

static int real_stderr, heard;
static char text[8192];

static void overhear(void)
{
	real_stderr = dup(STDERR_FILENO);
	heard = memfd_create("stderr", 0);
	CHECK_EQUAL(dup2(heard, STDERR_FILENO), STDERR_FILENO);
}

static bool was_said(const char *words)
{
	ssize_t length = pread(heard, text, sizeof(text) - 1, 0);

	text[length > 0 ? length : 0] = '\0';
	return strstr(text, words);
}

/* Waits for the words, and ends the overhearing. */
__attribute__((format(printf, 1, 2))) static void expect_said(const char *format, ...)
{
	uint64_t deadline = now() + PATIENCE;
	va_list arguments;
	char words[512];

	va_start(arguments, format);
	vsnprintf(words, sizeof(words), format, arguments);
	va_end(arguments);
	while (!was_said(words) && now() < deadline)
		usleep(10000);
	dup2(real_stderr, STDERR_FILENO);
	close(real_stderr);
	close(heard);
	if (!strstr(text, words))
		fprintf(stderr, "expected: %s\nbut got: %s\n", words, text);
	CHECK(strstr(text, words));
}

/* Ends the overhearing. An event's explanation is printed before the program has the event. */
static void expect_nothing_said(void)
{
	bool has_spoken = was_said("uroce");

	expect_said("%s", "");
	fputs(text, stderr);
	CHECK(!has_spoken);
}

static struct rdma_cm_id *call(const char *address, uint16_t port)
{
	struct rdma_cm_id *client = give_qp(make_client(address, port, RDMA_PS_TCP));

	CHECK_EQUAL(rdma_connect(client, NULL), 0);
	return client;
}

CASE(a_port_in_use_names_its_holder_once)
{
	uint16_t port = port_of(make_listener(ETHERNET, RDMA_PS_TCP));
	struct rdma_cm_id *id = make_id(make_events(), RDMA_PS_TCP);

	overhear();
	for (int i = 0; i < 3; i++)
		CHECK_ERRNO(rdma_bind_addr(id, at(ETHERNET, port)), EADDRINUSE);
	expect_said("uroce: rdma_bind_addr failed: Address already in use (98). Port %u is in use: "
		    "pid %d listens on " ETHERNET ":%u.",
		    port, getpid(), port);
	CHECK(!strchr(text, '\n')[1]);
}

CASE(a_trial_bind_is_silent_and_a_real_one_is_not)
{
	struct rdma_cm_id *id = make_id(make_events(), RDMA_PS_TCP);

	overhear();
	CHECK_ERRNO(rdma_bind_addr(id, at("fd01::1", 0)), ENODEV);
	CHECK(!was_said("uroce"));
	CHECK_ERRNO(rdma_bind_addr(id, at("fd01::1", 7174)), ENODEV);
	expect_said("fd01::1 is an address of this machine, but no RDMA device has it. uroce0 has "
		    "10.1.0.1 on eth0");
}

CASE(a_call_out_of_turn_names_the_state)
{
	struct rdma_cm_id *listener = make_listener(ETHERNET, RDMA_PS_TCP);

	overhear();
	CHECK_ERRNO(rdma_resolve_route(listener, RESOLVE_MS), EINVAL);
	expect_said("rdma_resolve_route failed: Invalid argument (22). The id is listening.");
}

CASE(an_id_without_a_device_is_told_so)
{
	struct rdma_cm_id *listener = make_listener("0.0.0.0", RDMA_PS_TCP);

	overhear();
	CHECK_ERRNO(rdma_reject(listener, NULL, 0), EINVAL);
	expect_said("The id has no device: it is bound to 0.0.0.0:%u", port_of(listener));
}

CASE(too_much_private_data_gives_the_limit)
{
	struct rdma_cm_id *client = give_qp(make_client(ETHERNET, 7174, RDMA_PS_TCP));
	struct rdma_conn_param param = { .private_data = text, .private_data_len = 57 };

	overhear();
	CHECK_ERRNO(rdma_connect(client, &param), EINVAL);
	expect_said("private_data_len is 57, and a REQ has room for 56.");
}

CASE(the_wrong_port_lists_the_right_ones)
{
	uint16_t port = port_of(make_listener(ETHERNET, RDMA_PS_UDP));

	overhear();
	EXPECT_CM(call(ETHERNET, port), REJECTED, REJECTED_NO_LISTENER);
	expect_said("Nobody listens on " ETHERNET ":%u in RDMA_PS_TCP. Listening: " ETHERNET
		    ":%u (pid %d, in RDMA_PS_UDP).",
		    port, port, getpid());
}

CASE(a_rejection_names_the_program)
{
	struct rdma_cm_id *listener = make_listener(ETHERNET, RDMA_PS_TCP);
	struct rdma_cm_id *client = call(ETHERNET, port_of(listener));

	CHECK_EQUAL(rdma_reject(next_request(listener), "no", 2), 0);
	overhear();
	EXPECT_CM(client, REJECTED, REJECTED_BY_CONSUMER);
	expect_said("The peer (pid %d) says: The program called rdma_reject, with 2 bytes",
		    getpid());
}

static const struct tie {
	const char *name;
	bool calls_back, has_connected;
} ties[] = {
	{ "both_have_asked", true, true },
	{ "the_winner_has_yet_to_ask", true, false },
	{ "no_tie", false },
};

/* A child has the line printed afresh, where its parent would count it as a repeat. */
static void lose_the_tie(int line, const void *row)
{
	const struct tie *tie = row;
	uint16_t port = port_of(make_listener(ETHERNET, RDMA_PS_TCP));
	struct rdma_cm_id *client;

	tell(line, &port, sizeof(port));
	hear(line, &port, sizeof(port));
	client = make_client(ETHERNET, port, RDMA_PS_TCP);
	overhear();
	CHECK_EQUAL(rdma_connect(client, &(struct rdma_conn_param){ .qp_num = 0x123 }), 0);
	EXPECT_CM(client, REJECTED, REJECTED_BY_CONSUMER);
	if (tie->calls_back)
		expect_nothing_said();
	else
		expect_said("The program called rdma_reject, with 4 bytes");
}

/* As libfabric's rxm does between MPI ranks. */
CASES(of_two_programs_that_call_each_other_one_is_rejected_in_silence, ties)
{
	struct child child = child_start(lose_the_tie, row);
	struct rdma_cm_id *listener = make_listener(ETHERNET, RDMA_PS_TCP);
	uint16_t ours = port_of(listener), theirs;

	hear(child.line, &theirs, sizeof(theirs));
	if (row->has_connected)
		call(ETHERNET, theirs);
	else if (row->calls_back)
		make_client(ETHERNET, theirs, RDMA_PS_TCP);
	tell(child.line, &ours, sizeof(ours));
	CHECK_EQUAL(rdma_reject(next_request(listener), "mine", 4), 0);
	CHECK_EQUAL(child_wait(child), 0);
}

CASE(rejecting_a_request_that_was_withdrawn_needs_no_words)
{
	struct rdma_cm_id *listener = make_listener(ETHERNET, RDMA_PS_TCP);
	struct rdma_cm_id *client = call(ETHERNET, port_of(listener));
	struct rdma_cm_id *request = next_request(listener);

	CHECK_EQUAL(destroy(client), 0);
	/* A later request shows that the withdrawal has arrived. */
	call(ETHERNET, port_of(listener));
	next_request(listener);
	overhear();
	CHECK_ERRNO(rdma_reject(request, NULL, 0), EINVAL);
	expect_nothing_said();
}

static void die_with_a_request(int line, const void *unused)
{
	struct rdma_cm_id *listener = make_listener(ETHERNET, RDMA_PS_TCP);
	uint16_t port = port_of(listener);

	tell(line, &port, sizeof(port));
	next_request(listener);
}

CASE(a_listener_that_dies_is_told_from_one_that_rejects)
{
	struct child child = child_start(die_with_a_request, NULL);
	struct rdma_cm_id *client;
	uint16_t port;

	hear(child.line, &port, sizeof(port));
	client = call(ETHERNET, port);
	CHECK_EQUAL(child_wait(child), 0);
	overhear();
	EXPECT_CM(client, REJECTED, REJECTED_BY_CONSUMER);
	expect_said("The peer (pid %d) says: The program ended", child.pid);
}

CASE(a_full_backlog_and_a_request_that_is_never_answered)
{
	struct rdma_cm_id *listener = make_id(make_events(), RDMA_PS_TCP);
	struct rdma_cm_id *second;

	CHECK_EQUAL(rdma_bind_addr(listener, at(ETHERNET, 0)), 0);
	CHECK_EQUAL(rdma_listen(listener, 1), 0);
	overhear();
	call(ETHERNET, port_of(listener));
	second = call(ETHERNET, port_of(listener));
	EXPECT_CM(second, UNREACHABLE, -ETIMEDOUT);
	expect_said("(pid %d) says: The request arrived, and the program has neither accepted",
		    getpid());
	CHECK(strstr(text, "16 REQs went unanswered"));
	CHECK(strstr(text, "The listener's backlog of 1 is full"));
}

CASE(a_disconnect_that_is_never_answered)
{
	struct connection connection = connect_to(make_listener(ETHERNET, RDMA_PS_TCP), ETHERNET);

	overhear();
	CHECK_EQUAL(rdma_disconnect(connection.client), 0);
	EXPECT_CM(connection.client, DISCONNECTED, -ETIMEDOUT);
	expect_said("16 DREQs went unanswered");
}

static void *destroy_id(void *id)
{
	rdma_destroy_id(id);
	return NULL;
}

CASE(destroying_an_id_with_an_event_unacknowledged)
{
	struct rdma_event_channel *channel = make_events();
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;
	pthread_t thread;

	CHECK_EQUAL(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), 0);
	CHECK_EQUAL(rdma_resolve_addr(id, NULL, at(ETHERNET, 7174), RESOLVE_MS), 0);
	CHECK_EQUAL(rdma_get_cm_event(channel, &event), 0);
	overhear();
	CHECK_EQUAL(pthread_create(&thread, NULL, destroy_id, id), 0);
	expect_said("rdma_destroy_id is waiting: 1 event was taken");
	CHECK_EQUAL(rdma_ack_cm_event(event), 0);
	CHECK_EQUAL(pthread_join(thread, NULL), 0);
}

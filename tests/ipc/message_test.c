#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "provider/ipc/message.h"
#include "tests/support/suite.h"

/* Sends a reply that carries `count` descriptors, and returns what the receiver makes of it. */
static int pass(struct reply *reply, size_t length, unsigned int count,
		struct descriptors *received, unsigned int expected)
{
	struct descriptors sent = { .count = count };
	int pair[2];
	int result;

	CHECK_EQUAL(message_pair(pair), 0);
	for (unsigned int i = 0; i < count; i++)
		sent.fds[i] = STDERR_FILENO;
	CHECK_EQUAL(message_send(pair[0], reply, length, &sent), 0);
	result = message_await_reply(pair[1], reply, received, expected);
	close(pair[0]);
	close(pair[1]);
	return result;
}

TEST(descriptors_arrive_close_on_exec_and_above_stdio)
{
	struct reply reply = { .number = 5 };
	struct descriptors received;
	int input = dup(STDIN_FILENO);

	close(STDIN_FILENO);
	CHECK_EQUAL(pass(&reply, sizeof(reply), MAX_ADDRESSES, &received, MAX_ADDRESSES), 0);
	CHECK_EQUAL(reply.number, 5);
	for (unsigned int i = 0; i < MAX_ADDRESSES; i++) {
		CHECK(received.fds[i] > STDERR_FILENO);
		CHECK_EQUAL(fcntl(received.fds[i], F_GETFD), FD_CLOEXEC);
	}
	CHECK_EQUAL(fcntl(STDIN_FILENO, F_GETFD), -1);
	descriptors_close(&received);
	dup2(input, STDIN_FILENO);
	close(input);
}

TEST(a_malformed_reply_is_refused_and_its_descriptors_closed)
{
	struct descriptors received;

	CHECK_EQUAL(pass(&(struct reply){ 0 }, 4, 1, &received, 1), -EPROTO);
	CHECK_EQUAL(received.count, 0);
	CHECK_EQUAL(pass(&(struct reply){ 0 }, sizeof(struct reply), 2, &received, 1), -EPROTO);
	CHECK_EQUAL(fcntl(received.fds[1], F_GETFD), -1);
	CHECK_EQUAL(pass(&(struct reply){ 1 }, sizeof(struct reply), 0, &received, 0), -EPROTO);
}

TEST(a_refusal_brings_its_words)
{
	struct reply reply = { .error = -EBUSY };
	struct descriptors received;

	memset(reply.complaint.text, 'x', sizeof(reply.complaint.text));
	CHECK_EQUAL(pass(&reply, sizeof(reply), 0, &received, 1), -EBUSY);
	CHECK_EQUAL(strlen(reply.complaint.text), sizeof(reply.complaint.text) - 1);
}

TEST(a_peer_that_has_gone_is_an_error_and_no_signal)
{
	struct descriptors received;
	struct reply reply;
	int pair[2];

	CHECK_EQUAL(message_pair(pair), 0);
	close(pair[1]);
	CHECK_EQUAL(message_send(pair[0], "x", 1, NULL), -ECONNRESET);
	CHECK_EQUAL(message_await_reply(pair[0], &reply, &received, 0), -ECONNRESET);
	close(pair[0]);
}

TEST(a_complaint_is_one_line)
{
	struct complaint complaint;

	CHECK_EQUAL(complain(&complaint, -EIO, "bad '%s'", "a\nb\033"), -EIO);
	CHECK(!strcmp(complaint.text, "bad 'a<U+000A>b<U+001B>'"));
}

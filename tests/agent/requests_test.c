/* A client that breaks the protocol loses its connection, and nobody else notices. */
#include "provider/ipc/agent_name.h"
#include "provider/ipc/message.h"
#include "tests/agent/fixture.h"

static const struct request visitor_hello = {
	.type = REQUEST_HELLO,
	.hello = { .version = PROTOCOL_VERSION, .role = ROLE_VISITOR, .pid = 1 },
};

static int connect_bare(const struct settings *settings)
{
	int fd = agent_name_connect(&settings->addresses[0], settings->port);

	CHECK(fd >= 0);
	return fd;
}

static int ask(int fd, const void *request, size_t length, struct reply *reply)
{
	struct descriptors none;

	CHECK_EQUAL(message_send(fd, request, length, NULL), 0);
	return message_await_reply(fd, reply, &none, 0);
}

TEST(a_bad_message_ends_the_connection)
{
	static const struct {
		bool after_hello;
		uint32_t type;
		size_t length;
	} cases[] = {
		{ false, REQUEST_HELLO, 0 },
		{ false, REQUEST_HELLO, 3 },
		{ false, REQUEST_HELLO, sizeof(struct request) - 1 },
		{ false, REQUEST_HELLO, 4096 },
		{ false, REQUEST_TAKE_BOARD, sizeof(struct request) },
		{ false, REQUEST_BORROW_SOCKET, sizeof(struct request) },
		{ true, REQUEST_HELLO, sizeof(struct request) },
		{ true, REQUEST_TAKE_SLOT, sizeof(struct request) },
		{ true, 1000, sizeof(struct request) },
		{ true, UINT32_MAX, sizeof(struct request) },
	};
	struct settings settings = new_device("127.0.0.1", NULL);
	struct member member = join(&settings);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct request padded[4096 / sizeof(struct request) + 1] = { visitor_hello };
		int fd = connect_bare(&settings);
		struct reply reply;

		if (cases[i].after_hello)
			CHECK_EQUAL(ask(fd, &visitor_hello, sizeof(visitor_hello), &reply), 0);
		padded[0].type = cases[i].type;
		CHECK_EQUAL(ask(fd, padded, cases[i].length, &reply), -ECONNRESET);
		close(fd);
	}
	CHECK(!is_readable(member.session.fd));
	leave(&member);
}

TEST(a_bad_request_is_refused)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct member member = join(&settings);
	struct request request = visitor_hello;
	int fd = connect_bare(&settings);
	struct reply reply;

	request.hello.role = 99;
	CHECK_EQUAL(ask(fd, &request, sizeof(request), &reply), -EINVAL);
	request.hello.role = ROLE_MEMBER;
	request.hello.address_count = UINT32_MAX;
	CHECK_EQUAL(ask(fd, &request, sizeof(request), &reply), -EBUSY);
	request.type = REQUEST_TAKE_SLOT;
	CHECK_EQUAL(ask(member.session.fd, &request, sizeof(request), &reply), -EALREADY);
	close(fd);
	leave(&member);
}

TEST(another_version_is_told_so_whatever_its_hello_looks_like)
{
	const uint32_t hello[] = { REQUEST_HELLO, PROTOCOL_VERSION + 1 };
	struct settings settings = new_device("127.0.0.1", NULL);
	struct member member = join(&settings);
	int fd = connect_bare(&settings);
	struct reply reply;

	CHECK_EQUAL(ask(fd, hello, sizeof(hello), &reply), -EBUSY);
	CHECK(strstr(reply.complaint.text, "another version of uroce"));
	close(fd);
	leave(&member);
}

TEST(the_agent_keeps_no_descriptor_that_it_is_sent)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct member member = join(&settings);
	int fd = connect_bare(&settings);
	int ends[2];

	CHECK(!pipe(ends));
	CHECK_EQUAL(message_send(fd, &visitor_hello, sizeof(visitor_hello),
				 &(struct descriptors){ 3, { ends[1], ends[1], ends[1] } }),
		    0);
	close(ends[1]);
	AWAIT(is_readable(ends[0]));
	close(ends[0]);
	close(fd);
	leave(&member);
}

TEST(a_client_that_never_reads_does_not_block_the_agent)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct member member = join(&settings);
	struct member deaf = join(&settings);
	struct request request = { .type = REQUEST_TAKE_SLOT };
	int error;

	do
		AWAIT((error = message_send(deaf.session.fd, &request, sizeof(request), NULL)) !=
		      -EAGAIN);
	while (!error);
	CHECK_EQUAL(error, -ECONNRESET);
	AWAIT(!member.session.board->slots[deaf.grant.slot].pid);
	leave(&deaf);
	leave(&member);
}

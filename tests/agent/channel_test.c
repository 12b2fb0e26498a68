/* rdma_cm channels, spoken to directly: what librdmacm 44 and the preload never send. */
#include <poll.h>

#include "provider/agent/rdmacm/abi.h"
#include "provider/agent/rdmacm/channel.h"
#include "provider/ipc/message.h"
#include "tests/agent/fixture.h"

struct raw_channel {
	int connection, token;
	struct cm_result result;
};

static int try_open(const struct settings *settings, const struct cm_open *request,
		    struct raw_channel *channel)
{
	struct descriptors token = { 0 };
	struct reply reply;
	int error;

	channel->connection = agent_connect(settings, &reply.complaint);
	CHECK(channel->connection >= 0);
	CHECK_EQUAL(message_send(channel->connection, request, sizeof(*request), NULL), 0);
	error = message_await_reply(channel->connection, &reply, &token, 1);
	channel->token = token.fds[0];
	if (error)
		close(channel->connection);
	return error;
}

static struct raw_channel open_channel(const struct settings *settings)
{
	struct raw_channel channel;

	CHECK_EQUAL(
		try_open(settings, &(struct cm_open){ REQUEST_OPEN_CHANNEL, 1024, 20 }, &channel),
		0);
	return channel;
}

static void close_channel(const struct raw_channel *channel)
{
	close(channel->token);
	close(channel->connection);
}

static int call(struct raw_channel *channel, uint32_t command, const void *in, uint16_t in_length,
		uint16_t out_length)
{
	struct cm_call request = { REQUEST_CM_CALL, command, in_length, out_length };

	memcpy(request.in, in, in_length);
	CHECK_EQUAL(message_send(channel->connection, &request, sizeof(request), NULL), 0);
	CHECK_EQUAL(
		poll(&(struct pollfd){ channel->connection, POLLIN }, 1, PATIENCE / MILLISECOND),
		1);
	CHECK(recv(channel->connection, &channel->result, sizeof(channel->result), 0) > 0);
	return channel->result.error;
}

#define CALL(channel, command, in) call(channel, command, &(in), sizeof(in), CM_MAX_OUT)

static uint32_t create_id(struct raw_channel *channel)
{
	struct rdma_ucm_create_id create = { .uid = 1, .ps = RDMA_PS_TCP };

	CHECK_EQUAL(CALL(channel, RDMA_USER_CM_CMD_CREATE_ID, create), 0);
	return ((struct rdma_ucm_create_id_resp *)channel->result.out)->id;
}

static int bind_port(struct raw_channel *channel, const struct settings *settings)
{
	struct rdma_ucm_bind_ip bind = { .id = create_id(channel) };

	address_to_socket(&settings->addresses[0], 7000, 0, (union socket_address *)&bind.addr);
	return CALL(channel, RDMA_USER_CM_CMD_BIND_IP, bind);
}

TEST(a_bad_open_is_refused)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct cm_open request = { REQUEST_OPEN_CHANNEL, 1000, 20 };
	struct raw_channel channel;

	CHECK_EQUAL(try_open(&settings, &request, &channel), -EINVAL);
	request = (struct cm_open){ REQUEST_OPEN_CHANNEL, 1024, 32 };
	CHECK_EQUAL(try_open(&settings, &request, &channel), -EINVAL);
	request = (struct cm_open){ REQUEST_OPEN_CHANNEL, 1024, 20, .pcap = "/dev/null/capture" };
	CHECK_EQUAL(try_open(&settings, &request, &channel), -ENOTDIR);
	memset(request.pcap, 'a', sizeof(request.pcap));
	CHECK_EQUAL(try_open(&settings, &request, &channel), -EINVAL);
}

TEST(bad_commands_get_errors)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct raw_channel channel = open_channel(&settings), other = open_channel(&settings);
	struct rdma_ucm_destroy_id destroy = { .id = create_id(&channel) };
	const uint32_t command = RDMA_USER_CM_CMD_DESTROY_ID;

	CHECK_EQUAL(CALL(&channel, COMMAND_WRITE_EVENT + 1, destroy), -EINVAL);
	CHECK_EQUAL(CALL(&channel, RDMA_USER_CM_CMD_GET_OPTION, destroy), -ENOSYS);
	CHECK_EQUAL(call(&channel, command, &destroy, sizeof(destroy) - 1, CM_MAX_OUT), -EINVAL);
	CHECK_EQUAL(call(&channel, command, &destroy, sizeof(destroy), 0), -ENOSPC);
	CHECK_EQUAL(CALL(&other, command, destroy), -EINVAL);
	CHECK_EQUAL(CALL(&channel, command, destroy), 0);
	CHECK_EQUAL(CALL(&channel, command, destroy), -ENOENT);
	close_channel(&channel);
	close_channel(&other);
}

TEST(events_are_bounded)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct raw_channel channel = open_channel(&settings);
	struct write_event write = { .id = create_id(&channel), .event = RDMA_CM_EVENT_USER };
	const struct rdma_ucm_event_resp *event = (void *)channel.result.out;
	struct rdma_ucm_get_event get = { 0 };
	const uint64_t first = 77;

	CHECK(!is_readable(channel.token));
	for (write.argument = first; write.argument < first + MAX_CHANNEL_EVENTS; write.argument++)
		CHECK_EQUAL(CALL(&channel, COMMAND_WRITE_EVENT, write), 0);
	CHECK_EQUAL(CALL(&channel, COMMAND_WRITE_EVENT, write), -ENOMEM);
	CHECK(is_readable(channel.token));

	CHECK_EQUAL(CALL(&channel, RDMA_USER_CM_CMD_GET_EVENT, get), 0);
	CHECK_EQUAL(event->event, RDMA_CM_EVENT_USER);
	CHECK(!memcmp(&event->param, &first, sizeof(first)));
	CHECK_EQUAL(CALL(&channel, COMMAND_WRITE_EVENT, write), 0);
	close_channel(&channel);
}

TEST(a_channel_lives_as_long_as_its_token)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct raw_channel holder = open_channel(&settings), rival;

	CHECK_EQUAL(bind_port(&holder, &settings), 0);
	close(holder.connection);
	rival = open_channel(&settings);
	CHECK_EQUAL(bind_port(&rival, &settings), -EADDRINUSE);
	close(holder.token);
	AWAIT(!bind_port(&rival, &settings));
	close(rival.token);
	AWAIT(is_readable(rival.connection));
	close(rival.connection);
}

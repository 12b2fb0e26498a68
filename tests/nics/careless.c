/*
 * For each kindness, a program that needs it: as it fares with it, and without.
 * tests/e2e/kindnesses.sh runs one case at a time, with the flags that go with it.
 */
#include <unistd.h>

#include "tests/rdmacm/fixture/cm.h"

static const struct fate {
	const char *name;
	bool is_saved;
} fates[] = { { "saved", true }, { "unsaved", false } };

/* The agent has seen to all that was waiting for it by the time that it has answered these. */
static void let_agent_catch_up(struct rdma_event_channel *channel)
{
	for (int i = 0; i < 4; i++)
		CHECK_EQUAL(destroy(make_id(channel, RDMA_PS_TCP)), 0);
}

static bool connect_before_listening(void)
{
	struct rdma_event_channel *channel = make_events();
	struct rdma_cm_id *listener = make_id(channel, RDMA_PS_TCP);
	struct rdma_cm_id *client;

	CHECK_EQUAL(rdma_bind_addr(listener, at(LOOPBACK, 0)), 0);
	client = give_qp(make_client(LOOPBACK, port_of(listener), RDMA_PS_TCP));
	CHECK_EQUAL(rdma_connect(client, NULL), 0);
	let_agent_catch_up(channel);
	CHECK_EQUAL(rdma_listen(listener, 1), 0);
	AWAIT(!is_quiet(channel) || !is_quiet(client->channel));
	if (is_quiet(channel)) {
		EXPECT_CM(client, REJECTED, REJECTED_NO_LISTENER);
		return false;
	}
	next_request(listener);
	return true;
}

/* On a loaded machine the wait may be over before the program has come to listen. */
CASES(late_listener, fates)
{
	if (!row->is_saved) {
		CHECK(!connect_before_listening());
		return;
	}
	AWAIT(connect_before_listening());
}

/* With a second's wait in each, that many calls would outlast the test's deadline. */
CASES(closed_channel, fates)
{
	struct rdma_event_channel *channel = make_events();
	struct rdma_event_channel closed = *channel;
	struct rdma_cm_event *event;
	uint64_t start = now();

	CHECK_EQUAL(destroy(channel), 0);
	for (int calls = row->is_saved ? 1 : 10000; calls; calls--)
		CHECK_ERRNO(rdma_get_cm_event(&closed, &event), EBADF);
	CHECK(!row->is_saved || now() - start >= SECOND);
}

/* The rules lose the first ACK, and every retry of the SEND. */
CASES(last_ack, fates)
{
	struct shape shape = rc_shape;
	struct endpoint *sender;
	uint64_t receive, send;

	shape.attr.timeout = row->is_saved ? 0 : SHORTEST_TIMEOUT;
	sender = pair_open(&shape);
	receive = receive_anything(sender->peer);
	send = post_simple(sender, IBV_WR_SEND, SMALL);
	EXPECT_RECEIVE(sender->peer, receive, IBV_WC_SUCCESS);
	CHECK_EQUAL(destroy(sender->peer->qp), 0);
	EXPECT_SEND(sender, send, row->is_saved ? IBV_WC_SUCCESS : IBV_WC_RETRY_EXC_ERR);
}

static void disconnect_and_exit(int line, const void *argument)
{
	struct rdma_cm_id *client;
	uint16_t port;

	hear(line, &port, sizeof(port));
	client = give_qp(make_client(LOOPBACK, port, RDMA_PS_TCP));
	CHECK_EQUAL(rdma_connect(client, NULL), 0);
	EXPECT_CM(client, ESTABLISHED, 0);
	meet(line);
	CHECK_EQUAL(rdma_disconnect(client), 0);
}

/* The rule loses the first DREQ, and the CM's own retry is an hour away. */
CASES(last_dreq, fates)
{
	struct child child = child_start(disconnect_and_exit, NULL);
	struct rdma_cm_id *listener = make_listener(LOOPBACK, RDMA_PS_TCP);
	uint16_t port = port_of(listener);
	struct rdma_cm_id *server;

	tell(child.line, &port, sizeof(port));
	server = give_qp(next_request(listener));
	CHECK_EQUAL(rdma_accept(server, NULL), 0);
	EXPECT_CM(server, ESTABLISHED, 0);
	meet(child.line);
	CHECK_EQUAL(child_wait(child), 0);
	let_agent_catch_up(server->channel);
	if (row->is_saved)
		EXPECT_CM(server, DISCONNECTED, 0);
	else
		CHECK(is_quiet(server->channel));
}

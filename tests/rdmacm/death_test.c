/*
 * One side is killed at each stage. A child cannot use the device that librdmacm has opened in its
 * parent, so both sides are children of a process that opens none.
 */
#include <signal.h>
#include <unistd.h>

#include "tests/rdmacm/fixture/cm.h"

enum {
	SERVER_PORT = 7300,
	CLIENT_PORT = 7301,
};

/* How far things have come when the victim dies. */
enum stage {
	LISTENING,
	REQUEST_UNREAD,
	REQUEST_READ,
	REPLY_UNREAD,
	ESTABLISHED,
	DISCONNECT_UNANSWERED, /* the survivor has sent the DREQ */
};

static const struct death {
	const char *name;
	bool of_server;
	enum stage stage;
	enum rdma_cm_event_type event;
	int status;
} deaths[] = {
	{ "listening_server", true, LISTENING, RDMA_CM_EVENT_REJECTED, REJECTED_NO_LISTENER },
	{ "server_with_request_unread", true, REQUEST_UNREAD, RDMA_CM_EVENT_REJECTED,
	  REJECTED_BY_CONSUMER },
	{ "server_with_request_read", true, REQUEST_READ, RDMA_CM_EVENT_REJECTED,
	  REJECTED_BY_CONSUMER },
	{ "server_that_accepted", true, REPLY_UNREAD, RDMA_CM_EVENT_REJECTED,
	  REJECTED_BY_CONSUMER },
	{ "established_server", true, ESTABLISHED, RDMA_CM_EVENT_DISCONNECTED },
	{ "server_told_to_disconnect", true, DISCONNECT_UNANSWERED, RDMA_CM_EVENT_DISCONNECTED },
	{ "client_that_asked", false, REQUEST_READ, RDMA_CM_EVENT_REJECTED, REJECTED_TIMEOUT },
	{ "client_with_reply_unread", false, REPLY_UNREAD, RDMA_CM_EVENT_REJECTED,
	  REJECTED_BY_CONSUMER },
	{ "established_client", false, ESTABLISHED, RDMA_CM_EVENT_DISCONNECTED },
	{ "client_told_to_disconnect", false, DISCONNECT_UNANSWERED, RDMA_CM_EVENT_DISCONNECTED },
};

static struct rdma_cm_id *bind_to(uint16_t port)
{
	struct rdma_cm_id *id = make_id(make_events(), RDMA_PS_TCP);

	CHECK_EQUAL(rdma_bind_addr(id, at(LOOPBACK, port)), 0);
	return id;
}

/* Neither side has a QP, so the library answers nothing by itself. */
static struct rdma_conn_param *some_qp(void)
{
	static struct rdma_conn_param param;

	param.qp_num = (uint32_t)getpid();
	return &param;
}

static struct rdma_cm_id *serve_until(enum stage stage, int line)
{
	struct rdma_cm_id *id = bind_to(SERVER_PORT);

	CHECK_EQUAL(rdma_listen(id, 1), 0);
	meet(line);
	if (stage >= REQUEST_UNREAD)
		CHECK(is_readable(id->channel->fd, PATIENCE));
	if (stage >= REQUEST_READ)
		id = next_request(id);
	if (stage >= REPLY_UNREAD)
		CHECK_EQUAL(rdma_accept(id, some_qp()), 0);
	if (stage >= ESTABLISHED)
		EXPECT_CM(id, ESTABLISHED, 0);
	return id;
}

static struct rdma_cm_id *connect_until(enum stage stage, int line)
{
	struct rdma_cm_id *id = bind_to(CLIENT_PORT);

	resolve(id, LOOPBACK, SERVER_PORT);
	meet(line);
	if (stage >= REQUEST_UNREAD)
		CHECK_EQUAL(rdma_connect(id, some_qp()), 0);
	if (stage >= REPLY_UNREAD)
		CHECK(is_readable(id->channel->fd, PATIENCE));
	if (stage >= ESTABLISHED) {
		EXPECT_CM(id, CONNECT_RESPONSE, 0);
		CHECK_EQUAL(rdma_establish(id), 0);
	}
	return id;
}

static void be_victim(int line, const void *argument)
{
	const struct death *death = argument;
	struct rdma_cm_id *id =
		(death->of_server ? serve_until : connect_until)(death->stage, line);

	meet(line);
	if (death->stage == DISCONNECT_UNANSWERED)
		EXPECT_CM(id, DISCONNECTED, 0);
	meet(line);
	pause();
}

static void be_survivor(int unused, const void *argument)
{
	const struct death *death = argument;
	struct child victim = child_start(be_victim, death);
	struct rdma_cm_id *id =
		(death->of_server ? connect_until : serve_until)(death->stage, victim.line);

	meet(victim.line);
	if (death->stage == DISCONNECT_UNANSWERED)
		CHECK_EQUAL(rdma_disconnect(id), 0);
	meet(victim.line);
	CHECK_EQUAL(kill(victim.pid, SIGKILL), 0);
	CHECK_EQUAL(child_wait(victim), SIGKILL);
	bind_to(death->of_server ? SERVER_PORT : CLIENT_PORT);

	if (death->stage == LISTENING)
		CHECK_EQUAL(rdma_connect(id, some_qp()), 0);
	if (death->of_server && death->stage == REPLY_UNREAD)
		EXPECT_CM(id, CONNECT_RESPONSE, 0);
	/* An id hears nothing until it accepts, and cannot accept once the REJ is there. */
	if (!death->of_server && death->stage == REQUEST_READ && rdma_accept(id, some_qp()))
		CHECK_EQUAL(errno, EINVAL);
	else
		expect_cm_event(__FILE__, __LINE__, id, death->event, death->status);
}

CASES(the_survivor_is_told_and_the_port_is_free, deaths)
{
	CHECK_EQUAL(child_wait(child_start(be_survivor, row)), 0);
}

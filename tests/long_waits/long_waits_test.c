/* Waits in which nothing fails, and correct programs that look like them. All run at once. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>

#include "tests/explain/said.h"
#include "tests/rdmacm/fixture/cm.h"

static void in_background(void *(*wait)(void *), void *argument)
{
	pthread_t thread;

	CHECK_EQUAL(pthread_create(&thread, NULL, wait, argument), 0);
	CHECK_EQUAL(pthread_detach(thread), 0);
}

/* Seldom awake, since a program with a thread that runs is taken for a slow one. */
static void await_line(void)
{
	for (uint64_t deadline = now() + 60 * SECOND; !lines_said() && now() < deadline;)
		usleep(370000);
}

#define EXPECT_LINE(...) \
	do { \
		await_line(); \
		EXPECT_SAID(__VA_ARGS__); \
	} while (0)

static void *sleep_in_read(void *channel)
{
	struct ibv_cq *cq;
	void *context;

	ibv_get_cq_event(channel, &cq, &context);
	return NULL;
}

static void *sleep_in_poll(void *channel)
{
	poll(&(struct pollfd){ ((struct ibv_comp_channel *)channel)->fd, POLLIN }, 1, -1);
	return NULL;
}

static void *sleep_on_edges(void *fd)
{
	struct epoll_event event = { EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0);

	epoll_ctl(epoll, EPOLL_CTL_ADD, *(int *)fd, &event);
	while (epoll_wait(epoll, &event, 1, -1))
		;
	return NULL;
}

static void *keep_polling(void *cq)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		usleep(130000);
	return NULL;
}

static struct endpoint *with_channel(void)
{
	struct shape shape = rc_shape;

	shape.with_channel = true;
	return numbered(pair_open(&shape));
}

static void deliver(struct endpoint *self)
{
	receive_anything(self);
	EXPECT_SEND(self->peer, post_simple(self->peer, IBV_WR_SEND, SMALL), IBV_WC_SUCCESS);
}

static void never_armed(void)
{
	struct endpoint *self = with_channel();

	deliver(self);
	in_background(sleep_in_read, self->channel);
	EXPECT_LINE("holds 1 completion, the oldest for QP 0x%06x wr_id 7*It is not armed. Call",
		    self->card.qpn);
}

static void armed_only_once(void)
{
	struct endpoint *self = with_channel();

	CHECK_EQUAL(ibv_req_notify_cq(self->recv_cq, 0), 0);
	deliver(self);
	sleep_in_read(self->channel);
	in_background(sleep_in_poll, self->channel);
	EXPECT_LINE("It is not armed: each arming gives one event only");
}

static void armed_for_solicited(void)
{
	struct endpoint *self = with_channel();

	CHECK_EQUAL(ibv_req_notify_cq(self->recv_cq, 1), 0);
	deliver(self);
	in_background(sleep_in_read, self->channel);
	EXPECT_LINE("It is armed only for solicited completions");
}

static void completion_event_behind_an_edge(void)
{
	struct endpoint *self = with_channel();

	CHECK_EQUAL(ibv_req_notify_cq(self->recv_cq, 0), 0);
	deliver(self);
	in_background(sleep_on_edges, &self->channel->fd);
	EXPECT_LINE("1 event is unread*EPOLLET*Call ibv_get_cq_event until");
}

static void async_event_behind_an_edge(void)
{
	struct endpoint *self = with_channel();
	struct ibv_qp_attr drain = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	CHECK_EQUAL(ibv_modify_qp(self->qp, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	in_background(sleep_on_edges, &self->qp->context->async_fd);
	EXPECT_LINE("sleeps on async_fd. 1 event is unread*Call ibv_get_async_event until");
}

static void polls_the_other_cq(void)
{
	struct endpoint *self = numbered(pair_open(&rc_shape));

	deliver(self);
	in_background(keep_polling, self->send_cq);
	EXPECT_LINE("keeps polling CQ %u*CQ %u holds 1 completion*that QP's recv_cq",
		    self->send_cq->handle, self->recv_cq->handle);
}

static void slow_rnr_timer(void)
{
	struct shape shape = rc_shape;
	struct endpoint *self;

	shape.attr.min_rnr_timer = 0;
	self = pair_open(&shape);
	while (!lines_said()) {
		uint64_t id = post_simple(self, IBV_WR_SEND, SMALL);

		settle();
		receive_anything(self->peer);
		EXPECT_SEND(self, id, IBV_WC_SUCCESS);
	}
	EXPECT_LINE("no receive for 4 messages, and its min_rnr_timer 0 makes the sender wait 655");
}

static void disconnected_by_the_peer_only(void)
{
	struct connection both = connect_to(make_listener(LOOPBACK, RDMA_PS_TCP), LOOPBACK);

	await_text(both.server);
	CHECK_EQUAL(rdma_disconnect(both.client), 0);
	EXPECT_CM(both.server, DISCONNECTED, 0);
	in_background(keep_polling, both.server->qp->recv_cq);
	EXPECT_LINE("connection of QP 0x%06x ended*nothing will flush its 1 receive.",
		    both.server->qp->qp_num);
}

static void *resolve_and_wait(void *address)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	if (!rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) &&
	    !rdma_resolve_addr(id, NULL, address, RESOLVE_MS))
		rdma_get_cm_event(id->channel, &event);
	return NULL;
}

static void event_taken_by_a_synchronous_call(void)
{
	in_background(resolve_and_wait, at(LOOPBACK, 7471));
	EXPECT_LINE("has had its ADDR_RESOLVED already*rdma_resolve_addr took that event itself");
}

/* Each of the next three is followed by a mistake, whose line shows that rounds have passed. */
static void idle_server_with_a_send_left(void)
{
	struct endpoint *self = with_channel();

	receive_anything(self);
	CHECK_EQUAL(ibv_req_notify_cq(self->recv_cq, 0), 0);
	post_simple(self, IBV_WR_RDMA_WRITE, SMALL);
	in_background(sleep_in_read, self->channel);
	settle();
	armed_for_solicited();
}

static void polling_server_with_a_send_left(void)
{
	struct endpoint *self = with_channel();

	receive_anything(self);
	post_simple(self, IBV_WR_RDMA_WRITE, SMALL);
	in_background(keep_polling, self->recv_cq);
	settle();
	armed_for_solicited();
}

static void busy_elsewhere(void)
{
	deliver(with_channel());
	armed_for_solicited();
}

static void (*const waits[])(void) = { never_armed,
				       armed_only_once,
				       armed_for_solicited,
				       completion_event_behind_an_edge,
				       async_event_behind_an_edge,
				       polls_the_other_cq,
				       slow_rnr_timer,
				       disconnected_by_the_peer_only,
				       event_taken_by_a_synchronous_call,
				       idle_server_with_a_send_left,
				       polling_server_with_a_send_left,
				       busy_elsewhere };

CASE(each_long_wait_is_explained_once)
{
	expect_one_line_each(waits, ARRAY_SIZE(waits));
}

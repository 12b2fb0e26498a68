/* Making, refusing and ending connections, with events on channels. */
#include "tests/rdmacm/fixture/cm.h"

/* How much private data each message carries. */
enum {
	REQUEST_ROOM = 56,
	REPLY_ROOM = 196,
	REJECT_ROOM = 148,
	SIDR_REQUEST_ROOM = 180,
	SIDR_REPLY_ROOM = 136,
};

static const char *own_address(void)
{
	return IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)&nic()->gid) ? LOOPBACK : "::1";
}

static struct rdma_cm_id *client_of(struct rdma_cm_id *listener)
{
	return make_client(own_address(), port_of(listener), listener->ps);
}

/* The request has arrived, and both have QPs. */
static struct connection start_connecting(enum rdma_port_space space)
{
	struct rdma_cm_id *listener = make_listener(own_address(), space);
	struct rdma_cm_id *client = give_qp(client_of(listener));

	CHECK_EQUAL(rdma_connect(client, NULL), 0);
	return (struct connection){ client, give_qp(next_request(listener)) };
}

static struct rdma_conn_param with_data(uint8_t length)
{
	uint8_t *data = make_memory(length);

	fill_pattern(data, length, length);
	return (struct rdma_conn_param){ .private_data = data, .private_data_len = length };
}

static bool carries(const struct cm_event *event, uint8_t length)
{
	return event->is.param.conn.private_data_len == length &&
	       holds_pattern(event->private_data, length, length, 0);
}

static const struct {
	const char *name;
	enum rdma_port_space space;
} spaces[] = { { "tcp", RDMA_PS_TCP }, { "ib", RDMA_PS_IB } };

CASES(a_connection_carries_data_and_knows_its_addresses, spaces)
{
	struct rdma_cm_id *listener = make_listener(own_address(), row->space);
	struct connection made = connect_to(listener, own_address());

	exchange_texts(made);
	CHECK(is_at(rdma_get_local_addr(made.server), own_address(), port_of(listener)));
	CHECK(is_at(rdma_get_peer_addr(made.server), own_address(), port_of(made.client)));
	CHECK(is_quiet(made.client->channel) && is_quiet(made.server->channel));
}

CASE(parameters_and_private_data_cross_both_ways)
{
	struct rdma_cm_id *listener = make_listener(own_address(), RDMA_PS_TCP);
	struct rdma_cm_id *client = give_qp(client_of(listener));
	struct rdma_conn_param request = with_data(REQUEST_ROOM);
	struct rdma_conn_param reply = with_data(REPLY_ROOM);
	struct rdma_cm_id *server;
	struct cm_event event;

	request.responder_resources = 3;
	request.initiator_depth = 5;
	request.retry_count = 10; /* more than the field holds */
	request.rnr_retry_count = 6;
	CHECK_EQUAL(rdma_connect(client, &request), 0);
	event = EXPECT_CM(listener, CONNECT_REQUEST, 0);
	server = give_qp(own_id(event.is.id));
	CHECK(carries(&event, REQUEST_ROOM));
	CHECK_EQUAL(event.is.param.conn.responder_resources, 5);
	CHECK_EQUAL(event.is.param.conn.initiator_depth, 3);
	CHECK_EQUAL(event.is.param.conn.retry_count, 7);
	CHECK_EQUAL(event.is.param.conn.qp_num, client->qp->qp_num);

	reply.responder_resources = 4;
	reply.initiator_depth = 2;
	reply.rnr_retry_count = 1;
	CHECK_EQUAL(rdma_accept(server, &reply), 0);
	event = EXPECT_CM(client, ESTABLISHED, 0);
	CHECK(carries(&event, REPLY_ROOM));
	CHECK_EQUAL(qp_attributes(client).max_rd_atomic, 4);
	CHECK_EQUAL(qp_attributes(client).max_dest_rd_atomic, 2);
	CHECK_EQUAL(qp_attributes(client).rnr_retry, 1);
	CHECK_EQUAL(qp_attributes(server).rnr_retry, 6);
	CHECK_EQUAL(qp_attributes(server).retry_cnt, 7);
}

CASE(too_much_private_data_is_refused)
{
	struct rdma_conn_param request = with_data(REQUEST_ROOM + 1);
	struct rdma_conn_param reply = with_data(REPLY_ROOM + 1);

	CHECK_ERRNO(rdma_connect(give_qp(make_client(own_address(), 7, RDMA_PS_TCP)), &request),
		    EINVAL);
	CHECK_ERRNO(rdma_accept(start_connecting(RDMA_PS_TCP).server, &reply), EINVAL);
}

CASE(a_port_that_nobody_listens_on_rejects)
{
	struct rdma_cm_id *bound = make_id(make_events(), RDMA_PS_TCP);
	struct rdma_cm_id *client;

	CHECK_EQUAL(rdma_bind_addr(bound, at(own_address(), 0)), 0);
	client = give_qp(client_of(bound));
	CHECK_EQUAL(rdma_connect(client, NULL), 0);
	EXPECT_CM(client, REJECTED, REJECTED_NO_LISTENER);
}

CASE(a_rejection_carries_private_data)
{
	struct connection made = start_connecting(RDMA_PS_TCP);
	struct cm_event event;

	CHECK_EQUAL(rdma_reject(made.server, with_data(REJECT_ROOM).private_data, REJECT_ROOM), 0);
	event = EXPECT_CM(made.client, REJECTED, REJECTED_BY_CONSUMER);
	CHECK(carries(&event, REJECT_ROOM));
	CHECK_EQUAL(qp_attributes(made.client).qp_state, IBV_QPS_ERR);
}

CASE(a_listener_that_goes_rejects_the_requests_that_wait)
{
	struct rdma_cm_id *listener = make_listener(own_address(), RDMA_PS_TCP);
	struct rdma_event_channel *channel = listener->channel;
	struct rdma_cm_id *client = give_qp(client_of(listener));

	CHECK_EQUAL(rdma_connect(client, NULL), 0);
	CHECK(is_readable(channel->fd, PATIENCE));
	CHECK_EQUAL(destroy(listener), 0);
	CHECK(is_quiet(channel));
	EXPECT_CM(client, REJECTED, REJECTED_BY_CONSUMER);
}

CASE(a_connection_outlives_its_listener)
{
	struct rdma_cm_id *listener = make_listener(own_address(), RDMA_PS_TCP);
	struct connection made = connect_to(listener, own_address());

	CHECK_EQUAL(destroy(listener), 0);
	exchange_texts(made);
	CHECK_EQUAL(destroy(made.server), 0);
	EXPECT_CM(made.client, DISCONNECTED, 0);
}

static const struct {
	const char *name;
	bool server_first, crossing;
} endings[] = { { "by_the_client" }, { "by_the_server", true }, { "by_both", false, true } };

CASES(each_side_hears_once_of_a_disconnect_and_of_the_time_wait, endings)
{
	struct connection made =
		connect_to(make_listener(own_address(), RDMA_PS_TCP), own_address());
	struct rdma_cm_id *first = row->server_first ? made.server : made.client;
	struct rdma_cm_id *second = row->server_first ? made.client : made.server;
	struct ibv_wc wc;

	await_text(first);
	CHECK_EQUAL(rdma_disconnect(first), 0);
	if (row->crossing)
		CHECK_EQUAL(rdma_disconnect(second), 0);
	EXPECT_CM(second, DISCONNECTED, 0);
	CHECK_EQUAL(rdma_disconnect(second), 0);
	EXPECT_CM(first, DISCONNECTED, 0);
	CHECK_EQUAL(await_completion(first->recv_cq, &wc), 1);
	CHECK_EQUAL(wc.status, IBV_WC_WR_FLUSH_ERR);
	EXPECT_CM(first, TIMEWAIT_EXIT, 0);
	EXPECT_CM(second, TIMEWAIT_EXIT, 0);
	CHECK(is_quiet(first->channel) && is_quiet(second->channel));
}

static void move_by_hand(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	CHECK_EQUAL(rdma_init_qp_attr(id, &attr, &mask), 0);
	CHECK_EQUAL(ibv_modify_qp(qp, &attr, mask), 0);
}

/* The client's QP is hidden from the library, so the RTU waits for rdma_establish. */
static struct connection stop_before_the_rtu(void)
{
	struct rdma_cm_id *listener = make_listener(own_address(), RDMA_PS_TCP);
	struct rdma_cm_id *client = give_qp(client_of(listener));
	struct ibv_qp *qp = client->qp;
	struct rdma_cm_id *server;

	client->qp = NULL;
	CHECK_EQUAL(rdma_connect(client, &(struct rdma_conn_param){ .qp_num = qp->qp_num,
								    .retry_count = 7 }),
		    0);
	server = give_qp(next_request(listener));
	CHECK_EQUAL(rdma_accept(server, NULL), 0);
	EXPECT_CM(client, CONNECT_RESPONSE, 0);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		move_by_hand(client, qp, state);
	client->qp = qp;
	exchange_texts((struct connection){ client, server });
	CHECK(is_quiet(server->channel));
	return (struct connection){ client, server };
}

static void establish(struct rdma_cm_id *id)
{
	struct ibv_qp *qp = id->qp;

	id->qp = NULL;
	CHECK_EQUAL(rdma_establish(id), 0);
	id->qp = qp;
}

CASE(a_program_may_move_its_qp_and_establish_by_itself)
{
	struct connection made = stop_before_the_rtu();

	establish(made.client);
	EXPECT_CM(made.server, ESTABLISHED, 0);
	CHECK_ERRNO(rdma_notify(made.server, IBV_EVENT_COMM_EST), EISCONN);
}

CASE(notifying_stands_in_for_the_rtu)
{
	struct connection made = stop_before_the_rtu();

	CHECK_EQUAL(rdma_notify(made.server, IBV_EVENT_COMM_EST), 0);
	EXPECT_CM(made.server, ESTABLISHED, 0);
	establish(made.client);
	CHECK_EQUAL(rdma_disconnect(made.client), 0);
	EXPECT_CM(made.server, DISCONNECTED, 0);
}

CASE(a_datagram_service_is_resolved_to_its_qp)
{
	struct rdma_cm_id *listener = make_listener(own_address(), RDMA_PS_UDP);
	struct rdma_cm_id *client = give_qp(client_of(listener));
	struct rdma_conn_param request = with_data(SIDR_REQUEST_ROOM);
	struct rdma_conn_param reply = with_data(SIDR_REPLY_ROOM);
	struct rdma_cm_id *server;
	struct cm_event event;
	char *buffer;

	CHECK_EQUAL(rdma_connect(client, &request), 0);
	event = EXPECT_CM(listener, CONNECT_REQUEST, 0);
	CHECK(carries(&event, SIDR_REQUEST_ROOM));
	server = give_qp(own_id(event.is.id));
	buffer = await_text(server);
	CHECK_EQUAL(rdma_accept(server, &reply), 0);
	event = EXPECT_CM(client, ESTABLISHED, 0);
	CHECK(carries(&event, SIDR_REPLY_ROOM));
	CHECK_EQUAL(event.is.param.ud.qp_num, server->qp->qp_num);
	CHECK_EQUAL(event.is.param.ud.qkey, RDMA_UDP_QKEY);
	send_text(client, "datagram", &event.is.param.ud);
	expect_text(server, buffer, "datagram");
}

CASE(a_datagram_service_that_is_missing_or_refuses_is_unreachable)
{
	enum {
		SIDR_UNSUPPORTED = 1,
		SIDR_REJECTED = 2
	};
	struct rdma_cm_id *lonely = give_qp(make_client(own_address(), 7, RDMA_PS_UDP));
	struct connection made = start_connecting(RDMA_PS_UDP);

	CHECK_EQUAL(rdma_connect(lonely, NULL), 0);
	EXPECT_CM(lonely, UNREACHABLE, SIDR_UNSUPPORTED);
	CHECK_EQUAL(rdma_reject(made.server, NULL, 0), 0);
	EXPECT_CM(made.client, UNREACHABLE, SIDR_REJECTED);
}

/* Making and destroying objects: what holds on to what, numbering, errno, and missing verbs. */
#include <fcntl.h>

#include "tests/verbs/fixture/child.h"

CASE(pd_is_busy_while_it_has_a_qp_an_mr_or_an_ah)
{
	struct endpoint *model = endpoint_open(&ud_shape);
	struct ibv_pd *pds[] = { make_pd(nic()->context), make_pd(nic()->context),
				 make_pd(nic()->context) };
	void *members[] = { make_qp(pds[0], &model->shape.init),
			    make_mr(pds[1], model->memory, 1, 0), make_ah(pds[2], path_to_self()) };

	for (size_t i = 0; i < ARRAY_SIZE(pds); i++) {
		CHECK_EQUAL(destroy(pds[i]), EBUSY);
		CHECK_EQUAL(destroy(members[i]), 0);
		CHECK_EQUAL(destroy(pds[i]), 0);
	}
}

CASE(cq_is_busy_while_it_has_a_qp_and_a_channel_while_it_has_a_cq)
{
	struct shape shape = rc_shape;
	struct endpoint *endpoint;

	shape.with_channel = true;
	endpoint = pair_open(&shape);
	CHECK_EQUAL(destroy(endpoint->send_cq), EBUSY);
	CHECK_EQUAL(destroy(endpoint->recv_cq), EBUSY);
	CHECK_EQUAL(destroy(endpoint->channel), EBUSY);
	send_to_peer(endpoint);
	CHECK_EQUAL(destroy(endpoint->qp), 0);
	CHECK_EQUAL(destroy(endpoint->send_cq), 0);
	CHECK_EQUAL(destroy(endpoint->channel), EBUSY);
	CHECK_EQUAL(destroy(endpoint->recv_cq), 0);
	CHECK_EQUAL(destroy(endpoint->channel), 0);
}

CASE(qp_needs_both_cqs)
{
	struct endpoint *model = endpoint_open(&rc_shape);
	struct ibv_qp_init_attr no_send = model->shape.init, no_receive = model->shape.init;

	no_send.send_cq = NULL;
	no_receive.recv_cq = NULL;
	CHECK_FAILS(ibv_create_qp(model->pd, &no_send), EINVAL);
	CHECK_FAILS(ibv_create_qp(model->pd, &no_receive), EINVAL);
}

static bool are_distinct(const uint32_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < i; j++)
			if (numbers[i] == numbers[j])
				return false;
	return true;
}

CASE(qp_numbers_are_not_reused_soon)
{
	struct endpoint *model = endpoint_open(&rc_shape);
	uint32_t numbers[1000];

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct ibv_qp *qp = make_qp(model->pd, &model->shape.init);

		numbers[i] = qp->qp_num;
		CHECK(qp->qp_num > 1 && qp->qp_num < 0xffffff);
		CHECK_EQUAL(destroy(qp), 0);
	}
	CHECK(are_distinct(numbers, ARRAY_SIZE(numbers)));
}

CASE(no_lkey_or_rkey_equals_a_recent_one)
{
	struct endpoint *model = endpoint_open(&rc_shape);
	uint32_t keys[2000];

	for (size_t i = 0; i < ARRAY_SIZE(keys); i += 2) {
		struct ibv_mr *mr = make_mr(model->pd, model->memory, 1, ALL_RIGHTS);

		keys[i] = mr->lkey;
		keys[i + 1] = mr->rkey;
		CHECK_EQUAL(destroy(mr), 0);
	}
	CHECK(are_distinct(keys, ARRAY_SIZE(keys)));
}

#define KEEPS_ERRNO(succeeds) \
	do { \
		errno = EDOM; \
		CHECK(succeeds); \
		CHECK_EQUAL(errno, EDOM); \
	} while (0)

CASE(success_leaves_errno_alone)
{
	struct ibv_context *context = nic()->context;
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	struct endpoint *from;
	uint64_t send, receive;

	KEEPS_ERRNO(!ibv_query_device(context, &device));
	KEEPS_ERRNO(!ibv_query_port(context, PORT, &port));
	KEEPS_ERRNO(pair_open(&ud_shape));
	KEEPS_ERRNO(from = pair_open(&rc_shape));
	KEEPS_ERRNO(is_empty(from->send_cq));
	KEEPS_ERRNO(!ibv_req_notify_cq(from->send_cq, 0));
	KEEPS_ERRNO(receive = receive_anything(from->peer));
	KEEPS_ERRNO(send = post_simple(from, IBV_WR_SEND, 50000));
	KEEPS_ERRNO(EXPECT_SEND(from, send, IBV_WC_SUCCESS).wr_id);
	KEEPS_ERRNO(EXPECT_RECEIVE(from->peer, receive, IBV_WC_SUCCESS).wr_id);
	KEEPS_ERRNO(!try_move(from, IBV_QPS_ERR));
	KEEPS_ERRNO(!destroy(from->qp));
	KEEPS_ERRNO(!destroy(from->send_cq));
	KEEPS_ERRNO(!destroy(from->mr));
	KEEPS_ERRNO(!destroy(from->pd));
	context = make_context();
	KEEPS_ERRNO(!destroy(context));
}

CASE(missing_verbs_say_so)
{
	struct endpoint *model = endpoint_open(&rc_shape);
	struct ibv_context *context = nic()->context;
	struct ibv_wq_init_attr wq = { .max_wr = 1, .pd = model->pd, .cq = model->recv_cq };
	struct ibv_flow_attr flow = { .size = sizeof(flow), .port = PORT };
	struct ibv_qp_init_attr raw = model->shape.init;
	struct ibv_counters_init_attr counters = { 0 };
	struct ibv_qp_rate_limit_attr rate = { 0 };
	struct ibv_ece ece;

	raw.qp_type = IBV_QPT_RAW_PACKET;
	CHECK_FAILS(ibv_create_qp(model->pd, &raw), EOPNOTSUPP);
	CHECK_FAILS(ibv_create_wq(context, &wq), EOPNOTSUPP);
	CHECK_FAILS(ibv_create_flow(model->qp, &flow), EOPNOTSUPP);
	CHECK_FAILS(ibv_create_counters(context, &counters), EOPNOTSUPP);
	CHECK_FAILS(ibv_alloc_null_mr(model->pd), EOPNOTSUPP);
	CHECK_FAILS(ibv_reg_dmabuf_mr(model->pd, 0, 1, 0, -1, 0), EOPNOTSUPP);
	CHECK_EQUAL(ibv_modify_qp_rate_limit(model->qp, &rate), EOPNOTSUPP);
	CHECK_EQUAL(ibv_query_ece(model->qp, &ece), EOPNOTSUPP);
}

static struct shape in_a_new_context(void)
{
	struct shape shape = rc_shape;

	nic();
	shape.context = make_context();
	return shape;
}

CASE(contexts_reach_each_other_and_hear_only_their_own_events)
{
	struct shape other = in_a_new_context();
	struct endpoint *from = unequal_pair_open(&other, &rc_shape);
	struct request request = request_for(from, IBV_WR_RDMA_WRITE, SMALL);

	CHECK(from->card.qpn != from->remote.qpn);
	send_to_peer(from);
	send_to_peer(from->peer);
	aim(&request, from->card.address, from->card.rkey);
	PERFORM(from, request, IBV_WC_REM_ACCESS_ERR);
	EXPECT_EVENT(IBV_EVENT_QP_ACCESS_ERR, from->peer->qp);
	CHECK(!is_readable(other.context->async_fd, 0));
}

static void close_a_context_in_use(int line, const void *unused)
{
	struct shape other = in_a_new_context(), impatient = rc_shape;
	struct endpoint *bystander = pair_open(&rc_shape), *from;

	impatient.attr.timeout = SHORTEST_TIMEOUT;
	impatient.attr.retry_cnt = 0;
	from = unequal_pair_open(&impatient, &other);
	CHECK_EQUAL(destroy(other.context), 0);
	PERFORM(from, request_for(from, IBV_WR_RDMA_WRITE, SMALL), IBV_WC_RETRY_EXC_ERR);
	CHECK(is_untouched(from->peer, 0));
	send_to_peer(bystander);
}

/* In a child, since what the context held can then be neither destroyed nor freed. */
CASE(closing_a_context_ends_its_qps_and_no_others)
{
	CHECK_EQUAL(child_wait(child_start(close_a_context_in_use, NULL)), 0);
}

/* What the device says of itself and its QPs, and that its limits are the true ones. */
#include <endian.h>
#include <unistd.h>

#include "tests/verbs/fixture/work.h"

CASE(device_offers_what_programs_ask_for)
{
	const struct ibv_device_attr *device = &nic()->device;
	struct ibv_device_attr_ex extended;

	CHECK(device->vendor_id && device->node_guid && device->sys_image_guid);
	CHECK_EQUAL(device->node_guid, ibv_get_device_guid(nic()->context->device));
	CHECK_EQUAL(device->phys_port_cnt, 1);
	CHECK_EQUAL(device->atomic_cap, IBV_ATOMIC_HCA);
	CHECK_EQUAL(device->max_qp_rd_atom, 16);
	CHECK_EQUAL(device->max_qp_init_rd_atom, 16);
	CHECK(device->max_qp >= 2048 && device->max_cq >= 4096 && device->max_cqe >= 262144);
	CHECK(device->max_qp_wr >= 4096 && device->max_sge >= 6);
	CHECK(device->max_mr_size >= nic()->port.max_msg_sz);
	CHECK(device->page_size_cap & sysconf(_SC_PAGESIZE));
	CHECK(nic()->context->num_comp_vectors >= 1);
	CHECK_EQUAL(ibv_query_device_ex(nic()->context, NULL, &extended), 0);
	CHECK_EQUAL(extended.orig_attr.node_guid, device->node_guid);
	CHECK_EQUAL(extended.orig_attr.max_qp_wr, device->max_qp_wr);
}

CASE(one_ethernet_port_is_active)
{
	struct ibv_port_attr port = nic()->port;
	__be16 pkey;

	CHECK_EQUAL(port.state, IBV_PORT_ACTIVE);
	CHECK_EQUAL(port.link_layer, IBV_LINK_LAYER_ETHERNET);
	CHECK_EQUAL(port.lid, 0);
	CHECK(port.active_mtu >= IBV_MTU_256 && port.active_mtu <= port.max_mtu);
	CHECK(port.active_speed && port.active_width);
	CHECK_EQUAL(ibv_query_pkey(nic()->context, PORT, 0, &pkey), 0);
	CHECK_EQUAL(be16toh(pkey), 0xffff);
	CHECK(ibv_query_pkey(nic()->context, PORT, port.pkey_tbl_len, &pkey));
	CHECK_EQUAL(ibv_query_port(nic()->context, 0, &port), EINVAL);
	CHECK_EQUAL(ibv_query_port(nic()->context, PORT + 1, &port), EINVAL);
}

CASE(gid_table_answers_to_its_end_which_is_empty)
{
	struct ibv_context *context = nic()->context;
	int length = nic()->port.gid_tbl_len;
	struct ibv_gid_entry entry;
	union ibv_gid gid = nic()->gid;

	for (int i = 0; i < length; i++)
		CHECK_EQUAL(ibv_query_gid(context, PORT, i, &gid), 0);
	CHECK(!gid.global.subnet_prefix && !gid.global.interface_id);
	CHECK(ibv_query_gid(context, PORT, length, &gid));
	CHECK_EQUAL(ibv_query_gid_ex(context, PORT, length - 1, &entry, 0), ENODATA);
	CHECK_EQUAL(ibv_query_gid_ex(context, PORT, nic()->gid_index, &entry, 0), 0);
	CHECK(!memcmp(entry.gid.raw, nic()->gid.raw, sizeof(entry.gid.raw)));
	CHECK_EQUAL(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
	CHECK(entry.ndev_ifindex);
}

CASE(qp_reports_what_it_was_given)
{
	const struct ibv_qp_cap cap = { 7, 11, 3, 5, 37 };
	struct shape shape = rc_shape;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	struct endpoint *endpoint;

	shape.init = (struct ibv_qp_init_attr){
		.qp_context = &shape, .cap = cap, .qp_type = IBV_QPT_RC, .sq_sig_all = 1
	};
	shape.attr.qp_access_flags = IBV_ACCESS_REMOTE_READ;
	shape.attr.path_mtu = IBV_MTU_512;
	shape.attr.sq_psn = 0xabcdef;
	shape.attr.max_rd_atomic = 4;
	shape.attr.max_dest_rd_atomic = 8;
	shape.attr.retry_cnt = 5;
	shape.attr.rnr_retry = 6;
	endpoint = unequal_pair_open(&shape, &rc_shape);
	CHECK(!memcmp(&endpoint->shape.init.cap, &cap, sizeof(cap)));
	CHECK_EQUAL(endpoint->qp->state, IBV_QPS_RTS);

	attr = query(endpoint);
	CHECK_EQUAL(attr.qp_access_flags & REMOTE_RIGHTS, IBV_ACCESS_REMOTE_READ);
	CHECK_EQUAL(attr.path_mtu, IBV_MTU_512);
	CHECK_EQUAL(attr.sq_psn, 0xabcdef);
	CHECK_EQUAL(attr.rq_psn, endpoint->remote.psn);
	CHECK_EQUAL(attr.dest_qp_num, endpoint->remote.qpn);
	CHECK_EQUAL(attr.max_rd_atomic, 4);
	CHECK_EQUAL(attr.max_dest_rd_atomic, 8);
	CHECK_EQUAL(attr.retry_cnt, 5);
	CHECK_EQUAL(attr.rnr_retry, 6);
	CHECK_EQUAL(attr.timeout, shape.attr.timeout);
	CHECK_EQUAL(attr.min_rnr_timer, shape.attr.min_rnr_timer);
	CHECK_EQUAL(attr.port_num, PORT);
	CHECK(attr.ah_attr.is_global);
	CHECK_EQUAL(attr.ah_attr.grh.hop_limit, path_to_self().grh.hop_limit);
	CHECK(!memcmp(attr.ah_attr.grh.dgid.raw, nic()->gid.raw, sizeof(nic()->gid.raw)));

	CHECK_EQUAL(ibv_query_qp(endpoint->qp, &attr, IBV_QP_CAP, &init), 0);
	CHECK(!memcmp(&attr.cap, &cap, sizeof(cap)) && !memcmp(&init.cap, &cap, sizeof(cap)));
	CHECK(init.send_cq == endpoint->send_cq && init.recv_cq == endpoint->recv_cq && !init.srq);
	CHECK(init.qp_context == &shape && init.sq_sig_all);
	CHECK_EQUAL(init.qp_type, IBV_QPT_RC);
}

CASE(qp_gets_at_least_one_entry_per_request)
{
	struct shape shape = rc_shape;
	struct ibv_qp_cap granted;

	shape.init.cap = (struct ibv_qp_cap){ .max_send_wr = 1, .max_recv_wr = 1 };
	granted = endpoint_open(&shape)->shape.init.cap;
	CHECK_EQUAL(granted.max_send_sge, 1);
	CHECK_EQUAL(granted.max_recv_sge, 1);
}

CASE(deepest_queues_fill_and_drain)
{
	int depth = nic()->device.max_qp_wr;
	struct shape shape = rc_shape;
	struct endpoint *from;
	uint64_t send, receive;

	shape.init.cap.max_send_wr = shape.init.cap.max_recv_wr = depth;
	shape.init.cap.max_send_sge = shape.init.cap.max_recv_sge = nic()->device.max_sge;
	shape.cq_size = depth;
	from = pair_open(&shape);
	send = from->next_send_id;
	receive = from->peer->next_receive_id;
	for (int i = 0; i < depth; i++)
		receive_anything(from->peer);
	CHECK_EQUAL(try_receive(from->peer, NULL, 0), ENOMEM);
	for (int i = 0; i < depth; i++)
		post_simple(from, IBV_WR_SEND, SMALL);
	CHECK_EQUAL(try_post(from, request_for(from, IBV_WR_SEND, SMALL)), ENOMEM);
	for (int i = 0; i < depth; i++) {
		EXPECT_SEND(from, send + i, IBV_WC_SUCCESS);
		EXPECT_RECEIVE(from->peer, receive + i, IBV_WC_SUCCESS);
	}
}

/* Adjacent pieces, from the start of the memory. */
static struct ibv_sge *make_list(const struct endpoint *endpoint, int count, uint32_t piece)
{
	struct ibv_sge *sges = make_memory(count * sizeof(*sges));

	for (int i = 0; i < count; i++)
		sges[i] = sge_in(endpoint, (size_t)i * piece, piece);
	return sges;
}

CASE(longest_lists_carry_data)
{
	const uint32_t piece = 301;
	const struct ibv_device_attr *device = &nic()->device;
	struct shape shape = rc_shape;
	struct endpoint *from, *to;
	struct request request;

	shape.init.cap.max_send_sge = shape.init.cap.max_recv_sge = device->max_sge;
	from = pair_open(&shape);
	request = request_for(from, IBV_WR_RDMA_READ, 0);
	request.wr.sg_list = make_list(from, device->max_sge_rd, piece);
	request.wr.num_sge = device->max_sge_rd;
	PERFORM(from, request, IBV_WC_SUCCESS);
	CHECK(device->max_sge_rd && got_exactly(from, (size_t)device->max_sge_rd * piece));

	from = pair_open(&shape);
	to = from->peer;
	CHECK_EQUAL(try_receive(to, make_list(to, device->max_sge, piece + 1), device->max_sge), 0);
	request = request_for(from, IBV_WR_SEND, 0);
	request.wr.sg_list = make_list(from, device->max_sge, piece);
	request.wr.num_sge = device->max_sge;
	post(from, request);
	EXPECT_RECEIVE(to, to->next_receive_id - 1, IBV_WC_SUCCESS);
	CHECK(got_exactly(to, (size_t)device->max_sge * piece));
}

CASE(inline_limit_is_found_by_trying_and_spans_packets)
{
	struct endpoint *from = endpoint_open(&rc_shape);
	struct shape shape = rc_shape;
	struct request request;
	uint32_t limit = 256;

	for (;; limit *= 2) {
		struct ibv_qp_init_attr init = from->shape.init;
		struct ibv_qp *qp;

		CHECK(limit < shape.memory_size);
		init.cap.max_inline_data = 2 * limit;
		qp = ibv_create_qp(from->pd, &init);
		if (!qp)
			break;
		CHECK_EQUAL(ibv_destroy_qp(qp), 0);
	}
	CHECK_EQUAL(errno, EINVAL);
	shape.init.cap.max_inline_data = limit;
	shape.attr.path_mtu = IBV_MTU_256;
	from = pair_open(&shape);
	request = request_for(from, IBV_WR_RDMA_WRITE, limit);
	request.wr.send_flags |= IBV_SEND_INLINE;
	PERFORM(from, request, IBV_WC_SUCCESS);
	CHECK(got_exactly(from->peer, limit));
}

CASE(qp_past_a_limit_is_refused)
{
	struct endpoint *model = endpoint_open(&rc_shape);
	uint32_t depth = nic()->device.max_qp_wr, entries = nic()->device.max_sge;
	const struct ibv_qp_cap caps[] = {
		{ depth + 1, 1, 1, 1 },	  { 1, depth + 1, 1, 1 },  { 1, 1, entries + 1, 1 },
		{ 1, 1, 1, entries + 1 }, { UINT32_MAX, 1, 1, 1 }, { 1, 1, 1, 1, UINT32_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(caps); i++) {
		struct ibv_qp_init_attr init = model->shape.init;

		init.cap = caps[i];
		CHECK_FAILS(ibv_create_qp(model->pd, &init), EINVAL);
	}
}

CASE(cq_sizes_and_vectors_have_their_bounds)
{
	struct ibv_context *context = nic()->context;
	int largest = nic()->device.max_cqe;

	CHECK_EQUAL(make_cq(context, 1, NULL)->cqe, 1);
	CHECK_EQUAL(make_cq(context, largest, NULL)->cqe, largest);
	CHECK_FAILS(ibv_create_cq(context, largest + 1, NULL, NULL, 0), EINVAL);
	CHECK_FAILS(ibv_create_cq(context, 0, NULL, NULL, 0), EINVAL);
	CHECK_FAILS(ibv_create_cq(context, -1, NULL, NULL, 0), EINVAL);
	CHECK_FAILS(ibv_create_cq(context, 1, NULL, NULL, context->num_comp_vectors), EINVAL);
	CHECK_FAILS(ibv_create_cq(context, 1, NULL, NULL, -1), EINVAL);
}

/* Makes objects up to a limit, of which `model` has `used` already, and then tries one more. */
#define COUNT_CASE(limit, used, make, unmake) \
	CASE(objects_run_out_at_##limit) \
	{ \
		struct endpoint *model = endpoint_open(&ud_shape); \
		struct ibv_ah_attr path __attribute__((unused)) = path_to_self(); \
		int room = nic()->device.limit - (used), count = 0; \
		void **objects = make_memory((room + 1) * sizeof(*objects)); \
		int error; \
\
		model->shape.init.cap = (struct ibv_qp_cap){ 1, 1, 1, 1 }; \
		for (; count <= room; count++) { \
			objects[count] = (make); \
			if (!objects[count]) \
				break; \
		} \
		error = errno; \
		for (int i = 0; i < count; i++) \
			CHECK_EQUAL(unmake(objects[i]), 0); \
		CHECK_EQUAL(count, room); \
		CHECK_EQUAL(error, ENOMEM); \
	}

COUNT_CASE(max_pd, 1, ibv_alloc_pd(nic()->context), ibv_dealloc_pd)
COUNT_CASE(max_mr, 1, ibv_reg_mr(model->pd, model->memory, 1, 0), ibv_dereg_mr)
COUNT_CASE(max_cq, 2, ibv_create_cq(nic()->context, 1, NULL, NULL, 0), ibv_destroy_cq)
COUNT_CASE(max_qp, 1, ibv_create_qp(model->pd, &model->shape.init), ibv_destroy_qp)
COUNT_CASE(max_ah, 1, ibv_create_ah(model->pd, &path), ibv_destroy_ah)

/* UD: delivery, silent drops, errors, and the 40 bytes before the data, for either IP version. */
#include <endian.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include "tests/verbs/fixture/work.h"

/* UDP, BTH, DETH and ICRC. */
enum {
	OVERHEAD = 8 + 12 + 8 + 4,
	NETWORK_IPV6 = 1,
	NETWORK_IPV4 = 2
};

static uint32_t port_mtu(void)
{
	return 128U << nic()->port.active_mtu;
}

static bool is_ipv4(void)
{
	return IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)nic()->gid.raw);
}

static struct ibv_wc deliver(struct endpoint *from, struct request request)
{
	struct endpoint *to = from->peer;
	uint64_t receive = receive_into(to, sge_in(to, 0, GRH_SIZE + request.sge.length));

	CHECK_EQUAL(PERFORM(from, request, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
	return EXPECT_RECEIVE(to, receive, IBV_WC_SUCCESS);
}

/* Sends a datagram that differs from the case's others. It must be the next to arrive. */
static void check_next_to_arrive(struct endpoint *from, uint64_t receive)
{
	PERFORM(from, request_for(from, IBV_WR_SEND, 1), IBV_WC_SUCCESS);
	CHECK_EQUAL(EXPECT_RECEIVE(from->peer, receive, IBV_WC_SUCCESS).byte_len, GRH_SIZE + 1);
	CHECK_EQUAL(state_of(from->peer), IBV_QPS_RTS);
	CHECK(!has_event());
}

static const struct {
	const char *name;
	enum ibv_wr_opcode opcode;
	unsigned int flags;
} sends[] = {
	{ "send", IBV_WR_SEND, IBV_WC_GRH },
	{ "send_imm", IBV_WR_SEND_WITH_IMM, IBV_WC_GRH | IBV_WC_WITH_IMM },
};

CASES(sizes_up_to_the_port_mtu, sends)
{
	const uint32_t lengths[] = { 0, 1, 2, 3, 4, 255, port_mtu() - 1, port_mtu() };
	struct endpoint *from = pair_open(&ud_shape), *to = from->peer;

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct ibv_wc wc = deliver(from, request_for(from, row->opcode, lengths[i]));

		CHECK_EQUAL(wc.opcode, IBV_WC_RECV);
		CHECK_EQUAL(wc.byte_len, GRH_SIZE + lengths[i]);
		CHECK_EQUAL(wc.wc_flags & (IBV_WC_GRH | IBV_WC_WITH_IMM), row->flags);
		CHECK_EQUAL(wc.src_qp, from->card.qpn);
		CHECK_EQUAL(wc.pkey_index, 0);
		if (has_immediate(row->opcode))
			CHECK_EQUAL(be32toh(wc.imm_data), IMMEDIATE);
		CHECK(holds_pattern(to->memory + GRH_SIZE, lengths[i], from->card.pattern, 0));
		CHECK(is_untouched(to, GRH_SIZE + lengths[i]));
		fill_pattern(to->memory, GRH_SIZE + lengths[i], to->card.pattern);
	}
}

CASE(lists_may_split_the_grh_and_the_data_anywhere)
{
	struct endpoint *from = pair_open(&ud_shape), *to = from->peer;
	struct ibv_sge gather[] = { sge_in(from, 500, 30), sge_in(from, 100, 70) };
	struct ibv_sge scatter[] = { sge_in(to, 0, 25), sge_in(to, 1000, 45),
				     sge_in(to, 2000, 99) };
	struct request request = request_for(from, IBV_WR_SEND, 0);
	uint64_t receive = to->next_receive_id;

	CHECK_EQUAL(try_receive(to, scatter, ARRAY_SIZE(scatter)), 0);
	request.wr.sg_list = gather;
	request.wr.num_sge = ARRAY_SIZE(gather);
	post(from, request);
	CHECK_EQUAL(EXPECT_RECEIVE(to, receive, IBV_WC_SUCCESS).byte_len, GRH_SIZE + 100);
	CHECK(holds_pattern(to->memory + 1015, 30, from->card.pattern, 500));
	CHECK(holds_pattern(to->memory + 2000, 70, from->card.pattern, 100));
	CHECK(is_untouched(to, 2070));
}

static void check_ipv4_header(const uint8_t *grh, const struct ibv_global_route *route,
			      uint32_t udp_length)
{
	const struct iphdr *ip = (const void *)(grh + GRH_SIZE - sizeof(*ip));
	uint16_t words[sizeof(*ip) / 2];
	uint32_t sum = 0;

	CHECK_EQUAL(ip->version, 4);
	CHECK_EQUAL(ip->ihl, 5);
	CHECK_EQUAL(IPTOS_DSCP(ip->tos), IPTOS_DSCP(route->traffic_class));
	CHECK_EQUAL(be16toh(ip->tot_len), sizeof(*ip) + udp_length);
	CHECK_EQUAL(ip->ttl, route->hop_limit);
	CHECK_EQUAL(ip->protocol, IPPROTO_UDP);
	CHECK(!memcmp(&ip->saddr, nic()->gid.raw + 12, 4));
	CHECK(!memcmp(&ip->daddr, route->dgid.raw + 12, 4));
	memcpy(words, ip, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += words[i];
	CHECK_EQUAL(sum % 0xffff, 0);
}

static void check_ipv6_header(const uint8_t *grh, const struct ibv_global_route *route,
			      uint32_t udp_length)
{
	const struct ip6_hdr *ip = (const void *)grh;

	CHECK_EQUAL(be32toh(ip->ip6_flow) >> 28, 6);
	CHECK_EQUAL(IPTOS_DSCP(be32toh(ip->ip6_flow) >> 20), IPTOS_DSCP(route->traffic_class));
	CHECK_EQUAL(be16toh(ip->ip6_plen), udp_length);
	CHECK_EQUAL(ip->ip6_hlim, route->hop_limit);
	CHECK_EQUAL(ip->ip6_nxt, IPPROTO_UDP);
	CHECK(!memcmp(&ip->ip6_src, nic()->gid.raw, 16));
	CHECK(!memcmp(&ip->ip6_dst, route->dgid.raw, 16));
}

static const struct {
	const char *name;
	uint8_t traffic_class, hop_limit;
} routes[] = { { "usual", 0, 64 }, { "traffic_class", 0x68, 64 }, { "hop_limit", 0, 9 } };

CASES(grh_holds_the_ip_header, routes)
{
	const uint32_t length = 101, padded_length = 104;
	struct endpoint *from = pair_open(&ud_shape), *to = from->peer;
	struct ibv_ah_attr path = path_to_self();
	struct ibv_wc wc;

	path.grh.traffic_class = row->traffic_class;
	path.grh.hop_limit = row->hop_limit;
	from->ah = make_ah(from->pd, path);
	wc = deliver(from, request_for(from, IBV_WR_SEND, length));
	if (is_ipv4())
		check_ipv4_header(to->memory, &path.grh, OVERHEAD + padded_length);
	else
		check_ipv6_header(to->memory, &path.grh, OVERHEAD + padded_length);
	CHECK_EQUAL(wc.sl, is_ipv4() ? NETWORK_IPV4 : NETWORK_IPV6);
}

CASE(reply_finds_its_way_from_the_completion)
{
	struct endpoint *from = pair_open(&ud_shape), *to = from->peer;
	struct request reply = request_for(to, IBV_WR_SEND, SMALL);
	struct ibv_wc wc;

	/* What the buffer held before must not pass for an IPv6 header. */
	memset(to->memory, 0x60, GRH_SIZE);
	wc = deliver(from, request_for(from, IBV_WR_SEND, SMALL));
	reply.wr.wr.ud.ah = ibv_create_ah_from_wc(to->pd, &wc, (struct ibv_grh *)to->memory, PORT);
	CHECK(reply.wr.wr.ud.ah);
	reply.wr.wr.ud.remote_qpn = wc.src_qp;
	CHECK_EQUAL(deliver(to, reply).src_qp, to->card.qpn);
	CHECK_EQUAL(ibv_destroy_ah(reply.wr.wr.ud.ah), 0);
}

CASE(address_handle_needs_a_grh_a_source_and_a_port)
{
	struct ibv_pd *pd = make_pd(nic()->context);
	struct ibv_ah_attr paths[] = { path_to_self(), path_to_self(), path_to_self(),
				       path_to_self() };

	paths[0].is_global = 0;
	paths[1].grh.sgid_index = nic()->port.gid_tbl_len - 1;
	paths[2].grh.sgid_index = nic()->port.gid_tbl_len;
	paths[3].port_num = PORT + 1;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		errno = 0;
		CHECK(!ibv_create_ah(pd, &paths[i]));
		CHECK_EQUAL(errno, i == 1 ? ENODATA : EINVAL);
	}
}

CASE(qkey_with_its_top_bit_set_means_the_qps_own)
{
	struct endpoint *from = pair_open(&ud_shape);
	struct request request = request_for(from, IBV_WR_SEND, SMALL);

	request.wr.wr.ud.remote_qkey = 0x80000001;
	deliver(from, request);
}

CASE(wrong_qkey_is_dropped_and_counted)
{
	struct endpoint *from = pair_open(&ud_shape);
	struct request request = request_for(from, IBV_WR_SEND, SMALL);
	uint64_t receive = receive_anything(from->peer);
	struct ibv_port_attr port;

	request.wr.wr.ud.remote_qkey = QKEY + 1;
	PERFORM(from, request, IBV_WC_SUCCESS);
	check_next_to_arrive(from, receive);
	CHECK_EQUAL(ibv_query_port(nic()->context, PORT, &port), 0);
	CHECK_EQUAL(port.qkey_viol_cntr, nic()->port.qkey_viol_cntr + 1);
}

CASE(datagram_without_a_receive_is_dropped)
{
	struct endpoint *from = pair_open(&ud_shape);

	PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_SUCCESS);
	settle();
	check_next_to_arrive(from, receive_anything(from->peer));
}

CASE(datagram_too_large_for_the_receive_leaves_it_posted)
{
	struct endpoint *from = pair_open(&ud_shape), *to = from->peer;
	uint64_t receive = receive_into(to, sge_in(to, 0, GRH_SIZE + SMALL - 1));

	PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_SUCCESS);
	check_next_to_arrive(from, receive);
	CHECK(is_untouched(to, GRH_SIZE + 1));
}

CASE(datagram_to_an_rc_or_unknown_qp_is_dropped)
{
	struct endpoint *from = pair_open(&ud_shape), *connected = pair_open(&rc_shape);
	struct endpoint *gone = endpoint_open(&ud_shape);
	const uint32_t numbers[] = { connected->card.qpn, gone->card.qpn, 0xfffffe };
	uint64_t receive = receive_anything(from->peer);

	CHECK_EQUAL(destroy(gone->qp), 0);
	receive_anything(connected);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct request request = request_for(from, IBV_WR_SEND, SMALL);

		request.wr.wr.ud.remote_qpn = numbers[i];
		PERFORM(from, request, IBV_WC_SUCCESS);
	}
	check_next_to_arrive(from, receive);
	CHECK(is_empty(connected->recv_cq) && is_untouched(connected, 0));
	send_to_peer(connected);
}

CASE(receiving_starts_in_rtr)
{
	struct endpoint *from = endpoint_open(&ud_shape), *to = endpoint_open(&ud_shape);
	uint64_t receive;

	introduce(from, to);
	bring_to(from, IBV_QPS_RTS);
	bring_to(to, IBV_QPS_INIT);
	receive = receive_anything(to);
	post_simple(from, IBV_WR_SEND, SMALL);
	settle();
	bring_to(to, IBV_QPS_RTR);
	post_simple(from, IBV_WR_SEND, 1);
	CHECK_EQUAL(EXPECT_RECEIVE(to, receive, IBV_WC_SUCCESS).byte_len, GRH_SIZE + 1);
	CHECK(!has_event());
}

CASE(receive_with_a_bad_key_fails_only_the_receiver)
{
	struct endpoint *from = pair_open(&ud_shape), *to = from->peer;
	struct ibv_sge sge = sge_in(to, 0, 100);
	uint64_t receive;

	sge.lkey = ~sge.lkey;
	receive = receive_into(to, sge);
	PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_SUCCESS);
	EXPECT_RECEIVE(to, receive, IBV_WC_LOC_PROT_ERR);
	CHECK_EQUAL(state_of(to), IBV_QPS_ERR);
	CHECK(is_untouched(to, 0));
}

static const struct {
	const char *name;
	enum ibv_wr_opcode opcode;
	enum ibv_wc_status status;
} failures[] = {
	{ "beyond_the_mtu", IBV_WR_SEND, IBV_WC_LOC_LEN_ERR },
	{ "bad_lkey", IBV_WR_SEND, IBV_WC_LOC_PROT_ERR },
	{ "write", IBV_WR_RDMA_WRITE, IBV_WC_LOC_QP_OP_ERR },
	{ "read", IBV_WR_RDMA_READ, IBV_WC_LOC_QP_OP_ERR },
	{ "atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_LOC_QP_OP_ERR },
};

CASES(failed_send_stops_only_the_send_queue, failures)
{
	struct endpoint *from = pair_open(&ud_shape), *to = from->peer;
	struct request request = request_for(from, row->opcode, SMALL);
	struct ibv_qp_attr resume = { .qp_state = IBV_QPS_RTS };
	uint64_t own_receive = receive_anything(from), receive = receive_anything(to);

	if (row->status == IBV_WC_LOC_LEN_ERR)
		request.sge.length = port_mtu() + 1;
	if (row->status == IBV_WC_LOC_PROT_ERR)
		request.sge.lkey = ~request.sge.lkey;
	PERFORM(from, request, row->status);
	CHECK_EQUAL(state_of(from), IBV_QPS_SQE);
	PERFORM(from, request_for(from, IBV_WR_SEND, SMALL), IBV_WC_WR_FLUSH_ERR);

	post_simple(to, IBV_WR_SEND, SMALL);
	EXPECT_RECEIVE(from, own_receive, IBV_WC_SUCCESS);

	CHECK_EQUAL(ibv_modify_qp(from->qp, &resume, IBV_QP_STATE), 0);
	check_next_to_arrive(from, receive);
}

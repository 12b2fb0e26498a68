/* Binding, ports, resolving and options. */
#include "tests/rdmacm/fixture/cm.h"

static struct rdma_cm_id *make_tcp_id(void)
{
	return make_id(make_events(), RDMA_PS_TCP);
}

CASE(a_wildcard_has_no_device_and_an_address_has_one)
{
	struct rdma_cm_id *wildcard = make_tcp_id();
	struct rdma_cm_id *bound = make_tcp_id();

	CHECK_EQUAL(rdma_bind_addr(wildcard, at("0.0.0.0", 0)), 0);
	CHECK(!wildcard->verbs && port_of(wildcard));
	CHECK_EQUAL(rdma_bind_addr(bound, at(LOOPBACK, 0)), 0);
	CHECK(bound->verbs && bound->port_num == PORT);
	CHECK(port_of(bound) && port_of(bound) != port_of(wildcard));
	CHECK(is_at(rdma_get_local_addr(bound), LOOPBACK, port_of(bound)));
	CHECK_ERRNO(rdma_bind_addr(bound, at(LOOPBACK, 0)), EINVAL);
}

static const struct {
	const char *name, *first, *second;
	enum rdma_port_space second_space;
	int error;
} rivals[] = {
	{ "same_address", LOOPBACK, LOOPBACK, RDMA_PS_TCP, EADDRINUSE },
	{ "wildcard_first", "0.0.0.0", LOOPBACK, RDMA_PS_TCP, EADDRNOTAVAIL },
	{ "wildcard_second", LOOPBACK, "0.0.0.0", RDMA_PS_TCP, EADDRNOTAVAIL },
	{ "udp_space", LOOPBACK, LOOPBACK, RDMA_PS_UDP, 0 },
	{ "ib_space", LOOPBACK, LOOPBACK, RDMA_PS_IB, 0 },
};

CASES(a_port_is_held_until_its_id_goes, rivals)
{
	struct rdma_cm_id *first = make_tcp_id();
	struct rdma_cm_id *second = make_id(make_events(), row->second_space);

	CHECK_EQUAL(rdma_bind_addr(first, at(row->first, 7100)), 0);
	if (row->error) {
		CHECK_ERRNO(rdma_bind_addr(second, at(row->second, 7100)), row->error);
		CHECK_EQUAL(destroy(first), 0);
	}
	CHECK_EQUAL(rdma_bind_addr(second, at(row->second, 7100)), 0);
	CHECK_EQUAL(port_of(second), 7100);
}

CASE(reuse_shares_a_port_but_not_with_a_listener)
{
	struct rdma_cm_id *ids[] = { make_tcp_id(), make_tcp_id(), make_tcp_id() };

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		set_switch(ids[i], RDMA_OPTION_ID_REUSEADDR, true);
	CHECK_EQUAL(rdma_bind_addr(ids[0], at(LOOPBACK, 7101)), 0);
	CHECK_EQUAL(rdma_bind_addr(ids[1], at(LOOPBACK, 7101)), 0);
	CHECK_ERRNO(rdma_listen(ids[0], 1), EADDRINUSE);
	CHECK_EQUAL(destroy(ids[1]), 0);
	CHECK_EQUAL(rdma_listen(ids[0], 1), 0);
	CHECK_ERRNO(rdma_bind_addr(ids[2], at(LOOPBACK, 7101)), EADDRINUSE);
}

CASE(an_ipv6_wildcard_takes_in_ipv4_unless_told_not_to)
{
	struct rdma_cm_id *both = make_tcp_id();
	struct rdma_cm_id *only_ipv6 = make_tcp_id();
	struct rdma_cm_id *ipv4 = make_tcp_id();

	set_switch(both, RDMA_OPTION_ID_AFONLY, false);
	CHECK_EQUAL(rdma_bind_addr(both, at("::", 7102)), 0);
	CHECK_EQUAL(rdma_bind_addr(ipv4, at("0.0.0.0", 7102)), -1);
	CHECK_EQUAL(rdma_listen(both, 1), 0);
	exchange_texts(connect_to(both, LOOPBACK));

	set_switch(only_ipv6, RDMA_OPTION_ID_AFONLY, true);
	CHECK_EQUAL(rdma_bind_addr(only_ipv6, at("::", 7103)), 0);
	CHECK_EQUAL(rdma_bind_addr(ipv4, at("0.0.0.0", 7103)), 0);
}

CASE(an_address_of_another_machine_cannot_be_bound)
{
	CHECK_ERRNO(rdma_bind_addr(make_tcp_id(), at("192.0.2.1", 0)), EADDRNOTAVAIL);
}

CASE(listening_binds_an_id_that_is_not_bound)
{
	struct rdma_cm_id *listener = make_tcp_id();

	CHECK_EQUAL(rdma_listen(listener, 1), 0);
	exchange_texts(connect_to(listener, LOOPBACK));
}

CASE(resolving_gives_a_source_gids_and_a_path)
{
	struct rdma_cm_id *id = make_client(LOOPBACK, 7104, RDMA_PS_TCP);
	const struct rdma_ib_addr *ib = &id->route.addr.addr.ibaddr;

	CHECK(id->verbs && port_of(id));
	CHECK(is_at(rdma_get_local_addr(id), LOOPBACK, port_of(id)));
	CHECK(is_at(rdma_get_peer_addr(id), LOOPBACK, 7104));
	CHECK(!memcmp(&ib->sgid, &nic()->gid, sizeof(ib->sgid)));
	CHECK(!memcmp(&ib->dgid, &nic()->gid, sizeof(ib->dgid)));
	CHECK_EQUAL(ib->pkey, 0xffff);
	CHECK_EQUAL(id->route.num_paths, 1);
	CHECK_EQUAL(id->route.path_rec->mtu, nic()->port.active_mtu);
}

CASE(resolving_keeps_the_source_that_is_given)
{
	struct rdma_cm_id *id = make_tcp_id();

	CHECK_EQUAL(rdma_resolve_addr(id, at(LOOPBACK, 7105), at(LOOPBACK, 7106), RESOLVE_MS), 0);
	EXPECT_CM(id, ADDR_RESOLVED, 0);
	CHECK(is_at(rdma_get_local_addr(id), LOOPBACK, 7105));
}

CASE(steps_out_of_order_are_refused)
{
	struct rdma_cm_id *id = make_tcp_id();

	CHECK_EQUAL(rdma_bind_addr(id, at(LOOPBACK, 0)), 0);
	CHECK_ERRNO(rdma_resolve_route(id, RESOLVE_MS), EINVAL);
	CHECK_EQUAL(rdma_resolve_addr(id, NULL, at(LOOPBACK, 7107), RESOLVE_MS), 0);
	EXPECT_CM(id, ADDR_RESOLVED, 0);
	CHECK_ERRNO(rdma_connect(give_qp(id), NULL), EINVAL);
	CHECK_ERRNO(rdma_listen(id, 1), EINVAL);
	CHECK_ERRNO(rdma_disconnect(id), EINVAL);
	CHECK(is_quiet(id->channel));
}

CASE(the_tos_and_the_ack_timeout_reach_the_qp)
{
	struct rdma_cm_id *listener = make_listener(LOOPBACK, RDMA_PS_TCP);
	struct rdma_cm_id *client = make_tcp_id();
	uint8_t tos = 0x68;
	uint8_t timeout = 11;

	CHECK_EQUAL(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 1), 0);
	set_ack_timeout(client, timeout);
	resolve(client, LOOPBACK, port_of(listener));
	CHECK_EQUAL(rdma_connect(give_qp(client), NULL), 0);
	CHECK_EQUAL(rdma_accept(give_qp(next_request(listener)), NULL), 0);
	EXPECT_CM(client, ESTABLISHED, 0);
	CHECK_EQUAL(qp_attributes(client).ah_attr.grh.traffic_class, tos);
	CHECK_EQUAL(qp_attributes(client).timeout, timeout);
}

CASE(bad_options_are_refused)
{
	struct rdma_cm_id *id = make_tcp_id();
	char value[4096] = { 0 };

	CHECK_ERRNO(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, value, 4), EINVAL);
	CHECK_ERRNO(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, value, sizeof(value)),
		    EINVAL);
	CHECK_ERRNO(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, NULL, 1), EFAULT);
	CHECK_ERRNO(rdma_set_option(id, RDMA_OPTION_ID, 99, value, 4), ENOSYS);
	CHECK_ERRNO(rdma_set_option(id, 99, 0, value, 4), ENOSYS);
}

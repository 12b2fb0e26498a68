/* Addresses that Linux refuses. It runs under with_routes.sh. */
#include <net/if.h>

#include "tests/explain/said.h"
#include "tests/rdmacm/fixture/cm.h"
#include "transport/base/address.h"

static const struct path {
	const char *name, *source, *destination;
	int error;
	const char *words;
} paths[] = {
	{ "own", "10.1.0.1", "10.1.0.1" },
	{ "on_link", "10.1.0.1", "10.1.0.2" },
	{ "routed", "10.1.0.1", "10.2.0.2" },
	{ "ipv6_on_link", "fd01::1", "fd01::2" },
	{ "link_local", "fe80::1", "fe80::2" },
	{ "group", "10.1.0.1", "239.1.2.3" },
	{ "group_of_another_family", "10.1.0.1", "ff0e::1" },
	{ "empty", "10.1.0.1", "::", EINVAL, "dgid is all zeros" },
	{ "empty_ipv4", "10.1.0.1", "0.0.0.0", ENODEV, "dgid is all zeros" },
	{ "empty_ipv6", "fd01::1", "::", ENETUNREACH, "dgid is all zeros" },
	{ "to_ipv6", "10.1.0.1", "fd01::2", EINVAL, "one is IPv4 and the other IPv6*would match" },
	{ "to_ipv4", "fd01::1", "10.1.0.2", EINVAL, "one is IPv4 and the other IPv6*would match" },
	{ "no_route", "10.1.0.1", "10.9.0.2", ETIMEDOUT, "to 10.9.0.2: Network is unreachable" },
	{ "blackhole", "10.1.0.1", "10.3.0.2", ETIMEDOUT, "cannot go to 10.3.0.2" },
	{ "no_ipv6_route", "fd01::1", "fd09::2", ENETUNREACH, "cannot go to fd09::2" },
};

static struct ibv_ah_attr attr_of(const struct path *path)
{
	struct ibv_ah_attr attr = path_to_self();
	struct in6_addr source, destination;
	union ibv_gid gid;

	CHECK(address_parse(path->source, &source));
	CHECK(address_parse(path->destination, &destination));
	memcpy(&attr.grh.dgid, &destination, sizeof(destination));
	for (attr.grh.sgid_index = 0;; attr.grh.sgid_index++) {
		CHECK_EQUAL(ibv_query_gid(nic()->context, PORT, attr.grh.sgid_index, &gid), 0);
		if (!memcmp(&gid, &source, sizeof(gid)))
			return attr;
	}
}

/* Both verbs must agree. */
static void try_path(struct ibv_ah_attr path, int error)
{
	struct endpoint *self = endpoint_open(&rc_shape);
	struct ibv_qp_attr attr = attr_for(self, IBV_QPS_RTR);

	attr.ah_attr = path;
	bring_to(self, IBV_QPS_INIT);
	CHECK_EQUAL(ibv_modify_qp(self->qp, &attr, mask_for(IBV_QPT_RC, IBV_QPS_RTR)), error);
	CHECK_EQUAL(state_of(self), error ? IBV_QPS_INIT : IBV_QPS_RTR);
	if (error)
		CHECK_FAILS(ibv_create_ah(self->pd, &path), error);
	else
		make_ah(self->pd, path);
}

CASES(a_path_needs_a_route, paths)
{
	record_stderr();
	try_path(attr_of(row), row->error);
	if (!row->error) {
		CHECK_EQUAL(lines_said(), 0);
		return;
	}
	EXPECT_SAID("ibv_modify_qp on QP * failed: *(%d).*%s", row->error, row->words);
	EXPECT_SAID("ibv_create_ah failed: *(%d).*%s", row->error, row->words);
}

CASE(an_empty_source_gid_has_no_data)
{
	struct ibv_ah_attr path = path_to_self();

	record_stderr();
	path.grh.sgid_index = nic()->port.gid_tbl_len - 1;
	try_path(path, ENODATA);
	EXPECT_SAID("sgid_index %d is empty", path.grh.sgid_index);
}

CASE(a_link_local_address_is_bound_only_in_its_own_scope)
{
	struct rdma_cm_id *id = make_id(make_events(), RDMA_PS_TCP);
	struct sockaddr_in6 name = *(struct sockaddr_in6 *)at("fe80::1", 7000);

	record_stderr();
	name.sin6_scope_id = if_nametoindex("eth1");
	CHECK_ERRNO(rdma_bind_addr(id, (struct sockaddr *)&name), ENODEV);
	EXPECT_SAID("The scope of fe80::1 *use %%eth0");
	name.sin6_scope_id = if_nametoindex("eth0");
	CHECK_EQUAL(rdma_bind_addr(id, (struct sockaddr *)&name), 0);
}

CASE(the_port_space_of_ipoib_gets_no_roce_device)
{
	struct rdma_cm_id *id = make_id(make_events(), RDMA_PS_IPOIB);

	record_stderr();
	CHECK_ERRNO(rdma_bind_addr(id, at(ETHERNET, 0)), EINVAL);
	EXPECT_SAID("rdma_bind_addr failed*use RDMA_PS_UDP");
	CHECK_EQUAL(rdma_resolve_addr(id, NULL, at(ETHERNET, 7000), RESOLVE_MS), 0);
	EXPECT_CM(id, ADDR_ERROR, -EINVAL);
	EXPECT_SAID("ADDR_ERROR*use RDMA_PS_UDP");
}

CASE(resolving_a_route_needs_a_timeout)
{
	struct rdma_cm_id *id = make_id(make_events(), RDMA_PS_TCP);

	CHECK_EQUAL(rdma_resolve_addr(id, NULL, at(ETHERNET, 7000), RESOLVE_MS), 0);
	EXPECT_CM(id, ADDR_RESOLVED, 0);
	record_stderr();
	CHECK_ERRNO(rdma_resolve_route(id, 0), EINVAL);
	EXPECT_SAID("rdma_resolve_route failed*timeout_ms is 0");
	CHECK_EQUAL(rdma_resolve_route(id, 1), 0);
	EXPECT_CM(id, ROUTE_RESOLVED, 0);
}

CASE(a_cq_takes_no_channel_of_another_context)
{
	struct ibv_comp_channel *channel = make_channel(make_context());

	record_stderr();
	CHECK_FAILS(ibv_create_cq(nic()->context, 1, NULL, channel, 0), EBADF);
	EXPECT_SAID("ibv_create_cq failed*different ibv_open_device calls");
}

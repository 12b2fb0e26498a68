/* The default device, on the machine that with_ethernet.sh sets up. */
#include <unistd.h>

#include "tests/rdmacm/fixture/cm.h"

static const struct {
	const char *name, *listen, *connect;
} ways[] = {
	{ "ethernet", ETHERNET, ETHERNET },
	{ "ethernet_to_wildcard", "0.0.0.0", ETHERNET },
	{ "loopback_to_wildcard", "0.0.0.0", LOOPBACK },
	{ "ipv6_ethernet", "fd01::1", "fd01::1" },
	{ "ipv6_loopback_to_wildcard", "::", "::1" },
};

CASES(any_address_of_the_machine_will_do, ways)
{
	struct rdma_cm_id *listener = make_listener(row->listen, RDMA_PS_TCP);
	struct connection made = connect_to(listener, row->connect);

	exchange_texts(made);
	CHECK(is_at(rdma_get_peer_addr(made.client), row->connect, port_of(listener)));
	CHECK(is_at(rdma_get_local_addr(made.server), row->connect, port_of(listener)));
}

CASE(a_listener_hears_only_its_own_address)
{
	struct rdma_cm_id *listener = make_listener(ETHERNET, RDMA_PS_TCP);
	struct rdma_cm_id *client = make_client(LOOPBACK, port_of(listener), RDMA_PS_TCP);

	CHECK_EQUAL(rdma_connect(give_qp(client), NULL), 0);
	CHECK_EQUAL(next_cm_event(client->channel).is.event, RDMA_CM_EVENT_REJECTED);
	CHECK(is_quiet(listener->channel));
}

CASE(listening_on_the_ethernet_address_opens_no_port_there)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	connect_to(make_listener(ETHERNET, RDMA_PS_TCP), ETHERNET);
	CHECK_ERRNO(bind(fd, at(LOOPBACK, 4791), sizeof(struct sockaddr_in)), EADDRINUSE);
	CHECK_EQUAL(bind(fd, at(ETHERNET, 4791), sizeof(struct sockaddr_in)), 0);
	close(fd);
}

static const struct {
	const char *name, *address;
	int status;
} strangers[] = {
	{ "by_another_interface", SILENT_NEIGHBOUR, -ENODEV },
	{ "with_no_route", "10.2.0.2", -ENETUNREACH },
};

CASES(another_machine_is_an_address_error, strangers)
{
	struct rdma_cm_id *id = make_id(make_events(), RDMA_PS_TCP);

	CHECK_EQUAL(rdma_resolve_addr(id, NULL, at(row->address, 7), RESOLVE_MS), 0);
	EXPECT_CM(id, ADDR_ERROR, row->status);
}

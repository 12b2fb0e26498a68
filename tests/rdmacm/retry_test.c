/* What takes the CM's retries. Run it with a short --cm-timeout, on the interface of
 * with_ethernet.sh. */
#include "tests/rdmacm/fixture/cm.h"

CASE(a_host_that_never_answers_is_unreachable)
{
	struct rdma_cm_id *ids[] = { make_client(SILENT_NEIGHBOUR, 7, RDMA_PS_TCP),
				     make_client(SILENT_NEIGHBOUR, 7, RDMA_PS_UDP) };

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		CHECK_EQUAL(rdma_connect(give_qp(ids[i]), NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		EXPECT_CM(ids[i], UNREACHABLE, -ETIMEDOUT);
}

CASE(a_request_beyond_the_backlog_gets_in_by_trying_again)
{
	struct rdma_cm_id *listener = make_id(make_events(), RDMA_PS_TCP);
	struct rdma_cm_id *clients[2];

	CHECK_EQUAL(rdma_bind_addr(listener, at(ETHERNET, 0)), 0);
	CHECK_EQUAL(rdma_listen(listener, 1), 0);
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		clients[i] = give_qp(make_client(ETHERNET, port_of(listener), RDMA_PS_TCP));
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		CHECK_EQUAL(rdma_connect(clients[i], NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		struct rdma_cm_id *server = next_request(listener);

		CHECK_EQUAL(ntohs(rdma_get_dst_port(server)), port_of(clients[i]));
		CHECK_EQUAL(rdma_migrate_id(server, clients[i]->channel), 0);
		CHECK_EQUAL(rdma_accept(give_qp(server), NULL), 0);
		EXPECT_CM(clients[i], ESTABLISHED, 0);
		EXPECT_CM(server, ESTABLISHED, 0);
	}
}

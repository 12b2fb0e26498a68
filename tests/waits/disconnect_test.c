/* A dying process' descriptors close one by one, and its rdma_cm channel may be the first. */
#include <signal.h>
#include <unistd.h>

#include "tests/waits/own_slot.h"

#define ACK_DESTINATION "127.0.0.9"

enum {
	ROCE_PORT = 4791,
	SERVER_PORT = 7300,
};

/* As its NIC does while an ACK waits for the program's reply, which is too brief to aim at. */
static void hold_an_ack(void)
{
	struct held_ack *ack = &own_slot()->held_ack;

	CHECK(address_parse(LOOPBACK, &ack->source));
	CHECK(address_parse(ACK_DESTINATION, &ack->destination));
	ack->ticket = ++ack->count;
}

static void serve_and_half_die(int line, const void *unused)
{
	struct rdma_cm_id *id = make_id(make_events(), RDMA_PS_TCP);

	CHECK_EQUAL(rdma_bind_addr(id, at(LOOPBACK, SERVER_PORT)), 0);
	CHECK_EQUAL(rdma_listen(id, 1), 0);
	meet(line);
	id = give_qp(next_request(id));
	CHECK_EQUAL(rdma_accept(id, NULL), 0);
	EXPECT_CM(id, ESTABLISHED, 0);
	meet(line);
	hold_an_ack();
	CHECK_EQUAL(close(id->channel->fd), 0);
	meet(line);
}

CASE(a_held_ack_leaves_before_the_dreq)
{
	struct child child = child_start(serve_and_half_die, NULL);
	int sink = socket(AF_INET, SOCK_DGRAM, 0);
	struct rdma_cm_id *id;

	CHECK_EQUAL(bind(sink, at(ACK_DESTINATION, ROCE_PORT), sizeof(struct sockaddr_in)), 0);
	meet(child.line);
	id = give_qp(make_client(LOOPBACK, SERVER_PORT, RDMA_PS_TCP));
	CHECK_EQUAL(rdma_connect(id, NULL), 0);
	EXPECT_CM(id, ESTABLISHED, 0);
	meet(child.line);
	EXPECT_CM(id, DISCONNECTED, 0);
	CHECK(is_readable(sink, 0));
	meet(child.line);
	CHECK_EQUAL(child_wait(child), 0);
	close(sink);
}

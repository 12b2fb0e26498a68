/* With the socket buffers that many kernels allow, nothing is lost on one host. */
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/select.h>
#include <sys/socket.h>

#include "tests/steady/steady.h"

enum {
	USUAL_CAP = 208 << 10,
	SENDERS = 16,
	BIG = 4 << 20,
	BURST = 1000,
	DATAGRAM = 1024
};

/* Cuts the device's sockets down to the cap, and returns how many datagrams they have dropped. */
static unsigned int cap_sockets(void)
{
	unsigned int drops = 0, sockets = 0;

	nic();
	for (int fd = 0; fd < FD_SETSIZE; fd++) {
		uint32_t memory[SK_MEMINFO_VARS];
		socklen_t length = sizeof(int);
		int protocol;

		if (getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &length) ||
		    protocol != IPPROTO_UDP)
			continue;
		length = sizeof(memory);
		CHECK(!setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ USUAL_CAP }, sizeof(int)));
		CHECK(!setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ USUAL_CAP }, sizeof(int)));
		CHECK(!getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &length));
		drops += memory[SK_MEMINFO_DROPS];
		sockets++;
	}
	CHECK(sockets);
	return drops;
}

static const struct load {
	const char *name;
	enum ibv_qp_type type;
	enum ibv_wr_opcode opcode;
	unsigned int senders, requests;
	uint32_t length;
} loads[] = {
	{ "writes_from_16", IBV_QPT_RC, IBV_WR_RDMA_WRITE, SENDERS, 2, BIG },
	{ "small_sends_from_16", IBV_QPT_RC, IBV_WR_SEND, SENDERS, BURST, SMALL },
	{ "16_big_reads", IBV_QPT_RC, IBV_WR_RDMA_READ, 1, 16, BIG },
	{ "ud_bursts", IBV_QPT_UD, IBV_WR_SEND, SENDERS, BURST, DATAGRAM },
	{ "uc_bursts", IBV_QPT_UC, IBV_WR_SEND, SENDERS, BURST / 10, 64 << 10 },
};

static struct shape shape_for(const struct load *load)
{
	struct shape shape = load->type == IBV_QPT_UD ? ud_shape : rc_shape;

	shape.init.qp_type = load->type;
	shape.init.cap.max_send_wr = shape.init.cap.max_recv_wr = load->requests;
	shape.cq_size = (int)load->requests;
	shape.memory_size = load->length + GRH_SIZE;
	shape.attr.path_mtu = IBV_MTU_4096;
	return shape;
}

static void send_all(int line, const void *argument)
{
	const struct load *load = argument;
	struct shape shape = shape_for(load);
	struct endpoint *endpoint;
	uint64_t first;

	cap_sockets();
	endpoint = connect_over(line, &shape);
	first = endpoint->next_send_id;
	meet(line);
	for (unsigned int i = 0; i < load->requests; i++)
		post_simple(endpoint, load->opcode, load->length);
	for (unsigned int i = 0; i < load->requests; i++)
		EXPECT_SEND(endpoint, first + i, IBV_WC_SUCCESS);
	CHECK(load->opcode != IBV_WR_RDMA_READ || got_exactly(endpoint, load->length));
	CHECK_EQUAL(cap_sockets(), 0);
}

CASES(nothing_is_lost, loads)
{
	struct shape shape = shape_for(row);
	unsigned int receives = takes_a_receive(row->opcode) ? row->requests : 0;
	unsigned int sender_count = row->senders;
	struct endpoint *endpoints[SENDERS];
	struct child senders[SENDERS];

	cap_sockets();
	for (unsigned int i = 0; i < sender_count; i++) {
		senders[i] = child_start(send_all, row);
		endpoints[i] = connect_over(senders[i].line, &shape);
		for (unsigned int receive = 0; receive < receives; receive++)
			receive_anything(endpoints[i]);
	}
	for (unsigned int i = 0; i < sender_count; i++)
		meet(senders[i].line);
	for (unsigned int i = 0; i < sender_count; i++) {
		CHECK_EQUAL(child_wait(senders[i]), 0);
		for (unsigned int left = receives; left; left--)
			EXPECT_RECEIVE(endpoints[i], endpoints[i]->next_receive_id - left,
				       IBV_WC_SUCCESS);
		CHECK(row->opcode != IBV_WR_RDMA_WRITE || got_exactly(endpoints[i], row->length));
	}
	CHECK_EQUAL(cap_sockets(), 0);
}

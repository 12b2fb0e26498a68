/* On one host, every datagram of a burst to a group fills a receive of every member. */
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "tests/verbs/fixture/child.h"

enum {
	MULTICAST_QPN = 0xffffff,
	MOST_PROCESSES = 4,
	DEFAULT_RMEM_MAX = 212992,
};

static const union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };

/* Each is more than a socket holds. */
static const struct burst {
	const char *name;
	uint32_t count, length; /* for each sender */
	unsigned int senders, members;
	bool on_other_agents, with_small_buffers;
} bursts[] = {
	{ "long", 4000, 4096, 1, 1 },
	{ "short", 16000, 8, 1, 1 },
	{ "several_members", 4000, 4096, 1, 3 },
	{ "several_senders", 4000, 1000, 3, 2 },
	{ "other_agents", 4000, 4096, 2, 2, true },
	{ "small_buffers", 1000, 4096, 3, 2, true, true },
};

struct part {
	const struct burst *burst;
	unsigned int index;
};

static struct endpoint *open_for(const struct burst *burst)
{
	struct shape shape = ud_shape;
	struct endpoint *endpoint;

	shape.cq_size = (int)(burst->count * burst->senders);
	shape.init.cap.max_send_wr = burst->count;
	shape.init.cap.max_recv_wr = burst->count * burst->senders;
	shape.memory_size = GRH_SIZE + burst->length;
	endpoint = endpoint_open(&shape);
	bring_to(endpoint, IBV_QPS_RTS);
	return endpoint;
}

static void shrink_sockets(void)
{
	unsigned int shrunk = 0;

	for (int fd = 0; fd < FD_SETSIZE; fd++) {
		socklen_t length = sizeof(int);
		int protocol;

		if (!getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &length) &&
		    protocol == IPPROTO_UDP)
			shrunk += !setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ DEFAULT_RMEM_MAX },
					      sizeof(int));
	}
	/* The slot's and the group's. */
	CHECK_EQUAL(shrunk, 2);
}

static struct endpoint *join_and_stop(const struct part *part)
{
	static const char *const addresses[MOST_PROCESSES] = { "127.0.0.2", "127.0.0.3" };
	const struct burst *burst = part->burst;
	struct endpoint *endpoint;

	if (burst->on_other_agents)
		CHECK(!setenv("UROCE_ADDRESSES", addresses[part->index], 1));
	endpoint = open_for(burst);
	for (uint32_t i = 0; i < burst->count * burst->senders; i++)
		receive_anything(endpoint);
	CHECK_EQUAL(ibv_attach_mcast(endpoint->qp, &group, 0), 0);
	if (burst->with_small_buffers)
		shrink_sockets();
	raise(SIGSTOP);
	return endpoint;
}

/* Each sender numbers its datagrams. */
static void receive_all(int line, const void *argument)
{
	const struct part *part = argument;
	struct endpoint *endpoint = join_and_stop(part);
	uint32_t next[MOST_PROCESSES] = { 0 };
	struct ibv_wc wc;

	for (uint32_t i = 0; i < part->burst->count * part->burst->senders; i++) {
		CHECK_EQUAL(await_completion(endpoint->recv_cq, &wc), 1);
		CHECK_EQUAL(wc.status, IBV_WC_SUCCESS);
		CHECK_EQUAL(wc.byte_len, GRH_SIZE + part->burst->length);
		CHECK_EQUAL(wc.imm_data / MOST_PROCESSES, next[wc.imm_data % MOST_PROCESSES]++);
	}
}

static void send_numbered(struct endpoint *endpoint, uint32_t length, uint32_t number)
{
	struct request request = request_for(endpoint, IBV_WR_SEND_WITH_IMM, length);

	request.wr.wr.ud.remote_qpn = MULTICAST_QPN;
	request.wr.imm_data = number;
	post(endpoint, request);
}

static void await_sends(struct endpoint *endpoint, uint32_t count)
{
	struct ibv_wc wc;

	while (count--) {
		CHECK_EQUAL(await_completion(endpoint->send_cq, &wc), 1);
		CHECK_EQUAL(wc.status, IBV_WC_SUCCESS);
	}
}

static void send_all(int line, const void *argument)
{
	const struct part *part = argument;
	struct endpoint *endpoint = open_for(part->burst);
	struct ibv_ah_attr path = path_to_self();

	path.grh.dgid = group;
	endpoint->ah = make_ah(endpoint->pd, path);
	/* The members come later, so the sender must notice that what it has found is stale. */
	send_numbered(endpoint, SMALL, 0);
	await_sends(endpoint, 1);
	meet(line);
	meet(line);
	for (uint32_t i = 0; i < part->burst->count; i++)
		send_numbered(endpoint, part->burst->length, i * MOST_PROCESSES + part->index);
	meet(line);
	await_sends(endpoint, part->burst->count);
}

struct cast {
	struct child senders[MOST_PROCESSES], members[MOST_PROCESSES];
};

/* Returns once all has been posted, to members that have been stopped all the while. */
static struct cast start(const struct burst *burst, void (*member)(int, const void *))
{
	struct cast cast = { 0 };
	int status;

	for (unsigned int i = 0; i < burst->senders; i++) {
		cast.senders[i] = child_start(send_all, &(struct part){ burst, i });
		meet(cast.senders[i].line);
	}
	for (unsigned int i = 0; i < burst->members; i++) {
		cast.members[i] = child_start(member, &(struct part){ burst, i });
		CHECK(waitpid(cast.members[i].pid, &status, WUNTRACED) > 0 && WIFSTOPPED(status));
	}
	for (int step = 0; step < 2; step++)
		for (unsigned int i = 0; i < burst->senders; i++)
			meet(cast.senders[i].line);
	return cast;
}

CASES(nothing_is_lost, bursts)
{
	struct cast cast = start(row, receive_all);

	for (unsigned int i = 0; i < row->members; i++)
		kill(cast.members[i].pid, SIGCONT);
	for (unsigned int i = 0; i < row->senders; i++)
		CHECK_EQUAL(child_wait(cast.senders[i]), 0);
	for (unsigned int i = 0; i < row->members; i++)
		CHECK_EQUAL(child_wait(cast.members[i]), 0);
}

static const struct burst departures[] = {
	{ "same_agent", 8000, 4096, 1, 2 },
	{ "other_agents", 8000, 4096, 1, 2, true },
};

CASES(a_dead_member_holds_up_nobody, departures)
{
	struct cast cast = start(row, receive_all);

	kill(cast.members[0].pid, SIGKILL);
	child_wait(cast.members[0]);
	kill(cast.members[1].pid, SIGCONT);
	CHECK_EQUAL(child_wait(cast.senders[0]), 0);
	CHECK_EQUAL(child_wait(cast.members[1]), 0);
}

static void detach_and_stop(int line, const void *part)
{
	CHECK_EQUAL(ibv_detach_mcast(join_and_stop(part)->qp, &group, 0), 0);
	raise(SIGSTOP);
}

CASES(a_member_that_has_left_holds_up_nobody, departures)
{
	struct cast cast = start(row, detach_and_stop);

	for (unsigned int i = 0; i < row->members; i++)
		kill(cast.members[i].pid, SIGCONT);
	CHECK_EQUAL(child_wait(cast.senders[0]), 0);
	for (unsigned int i = 0; i < row->members; i++) {
		int status;

		CHECK(waitpid(cast.members[i].pid, &status, WUNTRACED) > 0 && WIFSTOPPED(status));
		kill(cast.members[i].pid, SIGKILL);
		child_wait(cast.members[i]);
	}
}

/* What comes and goes ten thousand times leaves nothing, in the program or in its agent. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/rdmacm/fixture/cm.h"

enum {
	CYCLES = 10000,
	BATCH = 500,
	/* Less than the smallest allocation for each cycle. */
	SLACK = CYCLES * 16,
};

/* A sanitizer keeps freed memory back for a while. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MEMORY_TELLS false
#else
#define MEMORY_TELLS true
#endif

struct usage {
	pid_t agent;
	int descriptors, agent_descriptors;
	long heap, agent_heap;
};

static long data_size(pid_t pid)
{
	char text[128];
	long size = 0;
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%d/status", pid);
	file = fopen(text, "re");
	CHECK(file);
	while (fgets(text, sizeof(text), file))
		if (!strncmp(text, "VmData:", strlen("VmData:")))
			size = strtol(text + strlen("VmData:"), NULL, 10) * 1024;
	fclose(file);
	CHECK(size);
	return size;
}

static struct usage measure(pid_t agent)
{
	struct rdma_event_channel *channel = make_events();
	struct usage usage;

	/* By now the channels that were closed earlier have been cleared away on both sides. */
	destroy(make_id(channel, RDMA_PS_TCP));
	usage = (struct usage){ agent, count_descriptors(getpid()), count_descriptors(agent),
				(long)mallinfo2().uordblks, data_size(agent) };
	destroy(channel);
	return usage;
}

static void check_no_growth(struct usage before)
{
	struct usage after = measure(before.agent);

	CHECK_EQUAL(after.descriptors, before.descriptors);
	AWAIT(measure(before.agent).agent_descriptors <= before.agent_descriptors);
	CHECK(!MEMORY_TELLS || after.heap < before.heap + SLACK);
	CHECK(!MEMORY_TELLS || after.agent_heap < before.agent_heap + SLACK);
}

CASE(channels)
{
	struct usage before = measure(agent_of(make_events()));

	for (int cycle = 0; cycle < CYCLES; cycle++)
		destroy(make_events());
	check_no_growth(before);
}

struct rig {
	struct rdma_cm_id *listener;
	struct rdma_event_channel *client_events;
	struct ibv_qp_init_attr qp;
};

static struct connection open_connection(struct rig *rig)
{
	struct connection made = { make_id(rig->client_events, RDMA_PS_TCP) };

	set_ack_timeout(made.client, SHORTEST_TIMEOUT);
	resolve(made.client, LOOPBACK, port_of(rig->listener));
	CHECK_EQUAL(rdma_create_qp(made.client, NULL, &rig->qp), 0);
	CHECK_EQUAL(rdma_connect(made.client, NULL), 0);
	made.server = next_request(rig->listener);
	CHECK_EQUAL(rdma_create_qp(made.server, NULL, &rig->qp), 0);
	CHECK_EQUAL(rdma_accept(made.server, NULL), 0);
	EXPECT_CM(made.client, ESTABLISHED, 0);
	EXPECT_CM(made.server, ESTABLISHED, 0);
	return made;
}

static void close_connection(struct connection made, bool through_time_wait)
{
	CHECK_EQUAL(rdma_disconnect(made.client), 0);
	EXPECT_CM(made.server, DISCONNECTED, 0);
	CHECK_EQUAL(rdma_disconnect(made.server), 0);
	EXPECT_CM(made.client, DISCONNECTED, 0);
	if (through_time_wait) {
		EXPECT_CM(made.server, TIMEWAIT_EXIT, 0);
		EXPECT_CM(made.client, TIMEWAIT_EXIT, 0);
	}
	CHECK_EQUAL(destroy(made.server), 0);
	CHECK_EQUAL(destroy(made.client), 0);
}

/*
 * How many connections are in time-wait depends on the machine's speed, but is never more than a
 * batch. So the agent is measured with a whole batch open, and must not grow beyond that.
 */
CASE(connections)
{
	static struct connection held[BATCH];
	struct rig rig = { make_listener(LOOPBACK, RDMA_PS_TCP), make_events() };
	struct ibv_cq *cq = make_cq(rig.listener->verbs, 1, NULL);
	pid_t agent = agent_of(rig.client_events);
	struct usage before;
	long agent_peak;

	rig.qp = (struct ibv_qp_init_attr){
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC
	};
	for (int i = 0; i < BATCH; i++)
		held[i] = open_connection(&rig);
	agent_peak = data_size(agent);
	for (int i = BATCH - 1; i >= 0; i--)
		close_connection(held[i], !i);
	before = measure(agent);
	before.agent_heap = agent_peak;

	for (int cycle = 1; cycle <= CYCLES; cycle++)
		close_connection(open_connection(&rig), cycle % BATCH == 0);
	check_no_growth(before);
}

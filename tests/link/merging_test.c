/* With rx-gro-list, Linux merges datagrams of one flow and gives them all to the first's socket. */
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>

#include "tests/verbs/fixture/child.h"

enum {
	RECEIVERS = 2,
	DATAGRAMS = 8, /* for each */
};

struct target {
	uint32_t qpn;
	union ibv_gid gid;
};

static struct endpoint *open_ready(void)
{
	struct endpoint *endpoint = endpoint_open(&ud_shape);

	bring_to(endpoint, IBV_QPS_RTS);
	return endpoint;
}

static void receive_all(int line, const void *unused)
{
	struct endpoint *endpoint = open_ready();
	uint64_t ids[DATAGRAMS];

	for (int i = 0; i < DATAGRAMS; i++)
		ids[i] = receive_anything(endpoint);
	tell(line, &(struct target){ endpoint->qp->qp_num, nic()->gid }, sizeof(struct target));
	for (uint32_t i = 0; i < DATAGRAMS; i++)
		CHECK_EQUAL(EXPECT_RECEIVE(endpoint, ids[i], IBV_WC_SUCCESS).imm_data, i);
}

static void send_in_turns(int line, const void *argument)
{
	const struct target *targets = argument;
	struct endpoint *endpoint;
	struct ibv_ah_attr path;

	CHECK(!setns(open("/run/netns/sender", O_RDONLY | O_CLOEXEC), CLONE_NEWNET));
	CHECK(!setenv("UROCE_ADDRESSES", "192.0.2.2", 1) && !setenv("UROCE_NETDEV", "far", 1));
	endpoint = open_ready();
	path = path_to_self();
	path.grh.dgid = targets[0].gid;
	endpoint->ah = make_ah(endpoint->pd, path);
	for (uint32_t i = 0; i < RECEIVERS * DATAGRAMS; i++) {
		struct request request = request_for(endpoint, IBV_WR_SEND_WITH_IMM, SMALL);

		request.wr.wr.ud.remote_qpn = targets[i % RECEIVERS].qpn;
		request.wr.imm_data = i / RECEIVERS;
		PERFORM(endpoint, request, IBV_WC_SUCCESS);
	}
	meet(line);
}

CASE(each_process_gets_its_own_datagrams)
{
	struct child receivers[RECEIVERS], sender;
	struct target targets[RECEIVERS];

	for (int i = 0; i < RECEIVERS; i++) {
		receivers[i] = child_start(receive_all, NULL);
		hear(receivers[i].line, &targets[i], sizeof(targets[i]));
	}
	sender = child_start(send_in_turns, targets);
	for (int i = 0; i < RECEIVERS; i++)
		CHECK_EQUAL(child_wait(receivers[i]), 0);
	meet(sender.line);
	CHECK_EQUAL(child_wait(sender), 0);
}

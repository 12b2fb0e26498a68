/* The two ends of crossing.sh, at $OURS and $THEIRS. The loser's request is always rejected. */
#include <stdlib.h>

#include "tests/explain/said.h"
#include "tests/rdmacm/fixture/cm.h"

enum {
	CM_PORT = 7000
};

static struct rdma_cm_id *start_listening(void)
{
	struct rdma_cm_id *listener = make_id(make_events(), RDMA_PS_TCP);

	CHECK_EQUAL(rdma_bind_addr(listener, at(getenv("OURS"), CM_PORT)), 0);
	CHECK_EQUAL(rdma_listen(listener, 4), 0);
	return listener;
}

static struct rdma_cm_id *call_peer(void)
{
	struct rdma_cm_id *client = give_qp(make_client(getenv("THEIRS"), CM_PORT, RDMA_PS_TCP));

	CHECK_EQUAL(rdma_connect(client, NULL), 0);
	return client;
}

CASE(winner)
{
	struct rdma_cm_id *listener = start_listening(), *request;

	CHECK_EQUAL(rdma_reject(next_request(listener), "mine", 4), 0);
	request = next_request(listener);
	call_peer();
	CHECK_EQUAL(rdma_reject(request, NULL, 0), 0);
	CHECK_EQUAL(rdma_reject(next_request(listener), "mine", 4), 0);
	CHECK_EQUAL(destroy(next_request(listener)), 0);
	pause();
}

/* An explanation is printed before the program has the event. */
static void be_rejected(void)
{
	record_stderr();
	EXPECT_CM(call_peer(), REJECTED, REJECTED_BY_CONSUMER);
}

/* The silent ones come first, since a line like an earlier one would only be counted. */
CASE(loser)
{
	struct rdma_cm_id *listener = start_listening();

	/* The winner's request is still to come, and it has said so. */
	be_rejected();
	CHECK_EQUAL(lines_said(), 0);

	/* Its request came first. */
	be_rejected();
	CHECK_EQUAL(lines_said(), 0);

	/* A mere client. */
	CHECK_EQUAL(destroy(listener), 0);
	be_rejected();
	EXPECT_SAID("REJECTED (28)*with 4 bytes");

	/* The peer has neither asked nor said anything. */
	start_listening();
	be_rejected();
	EXPECT_SAID("REJECTED (28)*destroyed the id");
}

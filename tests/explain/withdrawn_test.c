/* A server answers a request after its client has destroyed the id. */
#include "tests/explain/said.h"
#include "tests/rdmacm/fixture/cm.h"

/* Longer than a withdrawal can be said to race with the answer. */
#define LATE_US 150000

static struct rdma_cm_id *abandoned_request(void)
{
	struct rdma_cm_id *listener = make_listener(LOOPBACK, RDMA_PS_TCP), *request;
	struct rdma_cm_id *client = give_qp(make_client(LOOPBACK, port_of(listener), RDMA_PS_TCP));
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT };
	int mask;

	CHECK_EQUAL(rdma_connect(client, NULL), 0);
	request = next_request(listener);
	record_stderr();
	CHECK_EQUAL(destroy(client), 0);
	AWAIT(rdma_init_qp_attr(request, &attr, &mask));
	return request;
}

#define WITHDREW \
	"failed: Invalid argument (22). The client at 127.0.0.1:* withdrew its request * ago*" \
	"The peer (pid *) says: The program destroyed the id"

/* It comes first, since a line like an earlier one would only be counted. */
CASE(rejected_late_by_a_program_that_calls_back)
{
	struct rdma_cm_id *request = abandoned_request();
	int before = lines_said();

	make_client(LOOPBACK, port_of(request), RDMA_PS_TCP);
	usleep(LATE_US);
	CHECK_ERRNO(rdma_reject(request, NULL, 0), EINVAL);
	CHECK_EQUAL(lines_said(), before);
}

CASE(rejected_late)
{
	struct rdma_cm_id *request = abandoned_request();

	usleep(LATE_US);
	CHECK_ERRNO(rdma_reject(request, NULL, 0), EINVAL);
	EXPECT_SAID("rdma_reject " WITHDREW);
}

CASE(accepted_late_with_a_qp_of_its_own)
{
	CHECK_ERRNO(rdma_accept(abandoned_request(), &(struct rdma_conn_param){ .qp_num = 9 }),
		    EINVAL);
	EXPECT_SAID("rdma_accept " WITHDREW);
}

CASE(given_a_qp_late)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC };

	CHECK_ERRNO(rdma_create_qp(abandoned_request(), NULL, &attr), EINVAL);
	EXPECT_SAID("rdma_create_qp " WITHDREW);
}

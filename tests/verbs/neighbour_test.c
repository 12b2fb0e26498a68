/* What one process' trouble must not do to others on the same machine. */
#include <signal.h>
#include <sys/wait.h>

#include "tests/verbs/fixture/child.h"

enum {
	MORE_THAN_A_SOCKET_HOLDS = 64 << 20
};

static struct shape reading_shape(void)
{
	struct shape shape = rc_shape;

	shape.memory_size = MORE_THAN_A_SOCKET_HOLDS;
	return shape;
}

static void read_and_stop(int line, const void *unused)
{
	struct shape shape = reading_shape();

	post_simple(connect_over(line, &shape), IBV_WR_RDMA_READ, MORE_THAN_A_SOCKET_HOLDS);
	raise(SIGSTOP);
}

static void write_in_vain(int line, const void *unused)
{
	struct shape shape = rc_shape;
	struct endpoint *endpoint;

	shape.attr.timeout = SHORTEST_TIMEOUT;
	endpoint = connect_over(line, &shape);
	meet(line);
	PERFORM(endpoint, request_for(endpoint, IBV_WR_RDMA_WRITE, SMALL), IBV_WC_RETRY_EXC_ERR);
}

CASE(a_dead_qp_times_out_while_its_process_owes_answers_to_another)
{
	struct shape shape = reading_shape();
	struct child reader = child_start(read_and_stop, NULL);
	struct child writer;
	int status;

	connect_over(reader.line, &shape);
	waitpid(reader.pid, NULL, WUNTRACED);
	writer = child_start(write_in_vain, NULL);
	bring_to(connect_over(writer.line, &rc_shape), IBV_QPS_ERR);
	meet(writer.line);
	status = child_wait(writer);
	kill(reader.pid, SIGKILL);
	child_wait(reader);
	CHECK_EQUAL(status, 0);
}

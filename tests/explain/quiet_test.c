/* Runs under --quiet. */
#include "tests/explain/said.h"

CASE(mistakes_of_each_kind_print_nothing)
{
	struct endpoint *self;
	struct request request;

	record_stderr();
	self = pair_open(&rc_shape);
	for (int i = 0; i < 2; i++)
		CHECK_EQUAL(destroy(self->pd), EBUSY);
	request = request_for(self, IBV_WR_RDMA_WRITE, SMALL);
	aim(&request, 0, self->remote.rkey);
	PERFORM(self, request, IBV_WC_REM_ACCESS_ERR);
	self = pair_open(&ud_shape);
	PERFORM(self, request_for(self, IBV_WR_SEND, SMALL), IBV_WC_SUCCESS);
	settle();
	destroy_all();
	CHECK_EQUAL(lines_said(), 0);
}

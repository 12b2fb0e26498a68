/* XRC: each request names the SRQ that takes it, and has that SRQ's rights. */
#include <fcntl.h>
#include <stdio.h>

#include "tests/verbs/fixture/child.h"

enum {
	LONG = 5000
};

DESTRUCTOR(close_xrcd)
DESTRUCTOR(destroy_qp)
DESTRUCTOR(destroy_srq)

static struct ibv_xrcd *try_domain(int fd, int flags)
{
	struct ibv_xrcd_init_attr attr = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd,
					   flags };

	return ibv_open_xrcd(nic()->context, &attr);
}

static struct ibv_xrcd *make_domain(int fd, int flags)
{
	return own(try_domain(fd, flags), call_close_xrcd);
}

static struct ibv_srq *make_srq(struct ibv_xrcd *domain, struct ibv_pd *pd, struct ibv_cq *cq)
{
	struct ibv_srq_init_attr_ex attr = {
		.attr = { 4, 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = pd,
		.xrcd = domain,
		.cq = cq,
	};

	return own(ibv_create_srq_ex(nic()->context, &attr), call_destroy_srq);
}

static struct ibv_srq *srq_for(const struct endpoint *to)
{
	return make_srq(to->shape.xrcd, to->pd, to->recv_cq);
}

static struct shape target_shape(struct ibv_xrcd *domain)
{
	struct shape shape = shape_of(IBV_QPT_XRC_RECV);

	shape.xrcd = domain;
	return shape;
}

static struct endpoint *xrc_pair(int fd)
{
	struct shape sender = shape_of(IBV_QPT_XRC_SEND),
		     target = target_shape(make_domain(fd, O_CREAT));

	sender.send_ops = IBV_QP_EX_WITH_SEND;
	return unequal_pair_open(&sender, &target);
}

static uint32_t number_of(struct ibv_srq *srq)
{
	uint32_t number = 0;

	CHECK_EQUAL(ibv_get_srq_num(srq, &number), 0);
	return number;
}

static struct request request_to(struct endpoint *from, uint32_t srq, enum ibv_wr_opcode opcode,
				 uint32_t length)
{
	struct request request = request_for(from, opcode, length);

	request.wr.qp_type.xrc.remote_srqn = srq;
	return request;
}

static void deliver(struct endpoint *from, struct ibv_srq *srq)
{
	struct endpoint *to = from->peer;
	uint64_t receive = receive_shared(srq, to, sge_in(to, 0, LONG));

	PERFORM(from, request_to(from, number_of(srq), IBV_WR_SEND, LONG), IBV_WC_SUCCESS);
	EXPECT_RECEIVE(to, receive, IBV_WC_SUCCESS);
	CHECK(got_exactly(to, LONG));
}

CASE(message_goes_to_the_srq_that_it_names_and_to_its_cq)
{
	struct endpoint *from = xrc_pair(-1), *to = from->peer;
	struct ibv_srq *other = make_srq(to->shape.xrcd, to->pd, to->send_cq);
	uint64_t receive = receive_shared(other, to, sge_in(to, 0, 0));
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(from->qp);

	deliver(from, srq_for(to));
	ibv_wr_start(qp);
	qp->wr_flags = 0;
	ibv_wr_send(qp);
	ibv_wr_set_xrc_srqn(qp, number_of(other));
	ibv_wr_set_sge_list(qp, 0, NULL);
	CHECK_EQUAL(ibv_wr_complete(qp), 0);
	expect_completion(__FILE__, __LINE__, to, to->send_cq, receive, IBV_WC_SUCCESS);
}

static const struct {
	const char *name;
	enum ibv_wr_opcode opcode;
	uint32_t length;
} accesses[] = { { "write", IBV_WR_RDMA_WRITE, LONG },
		 { "read", IBV_WR_RDMA_READ, LONG },
		 { "atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, SMALL } };

CASES(rkey_must_be_of_the_srqs_pd, accesses)
{
	struct endpoint *from = xrc_pair(-1), *to = from->peer;
	struct ibv_srq *foreign = make_srq(to->shape.xrcd, from->pd, to->recv_cq);

	PERFORM(from, request_to(from, number_of(srq_for(to)), row->opcode, row->length),
		IBV_WC_SUCCESS);
	CHECK(got_exactly(writes_local_memory(row->opcode) ? from : to, row->length));
	PERFORM(from, request_to(from, number_of(foreign), row->opcode, row->length),
		IBV_WC_REM_ACCESS_ERR);
	EXPECT_EVENT(IBV_EVENT_QP_ACCESS_ERR, to->qp);
}

CASE(srq_of_another_domain_is_an_invalid_request)
{
	struct endpoint *from = xrc_pair(-1), *to = from->peer;
	struct ibv_srq *srq = make_srq(make_domain(-1, O_CREAT), to->pd, to->recv_cq);

	receive_shared(srq, to, sge_in(to, 0, SMALL));
	PERFORM(from, request_to(from, number_of(srq), IBV_WR_SEND, SMALL), IBV_WC_REM_INV_REQ_ERR);
	EXPECT_EVENT(IBV_EVENT_QP_REQ_ERR, to->qp);
}

static void offer_srq(int line, const void *fd)
{
	struct ibv_context *context = nic()->context;
	struct ibv_xrcd *domain = make_domain(*(const int *)fd, O_CREAT);
	struct ibv_pd *pd = make_pd(context);
	uint32_t number = number_of(make_srq(domain, pd, make_cq(context, 1, NULL)));

	tell(line, &number, sizeof(number));
	meet(line);
}

static int close_file(void *file)
{
	return fclose(file);
}

static int make_file(void)
{
	return fileno(own(tmpfile(), close_file));
}

/* A stated limit: on a NIC the two processes would share the domain. */
CASE(srq_of_another_process_is_an_invalid_request)
{
	int fd = make_file();
	struct child child = child_start(offer_srq, &fd);
	struct endpoint *from = xrc_pair(fd);
	uint32_t number;

	srq_for(from->peer);
	hear(child.line, &number, sizeof(number));
	PERFORM(from, request_to(from, number, IBV_WR_SEND, SMALL), IBV_WC_REM_INV_REQ_ERR);
	meet(child.line);
	CHECK_EQUAL(child_wait(child), 0);
}

CASE(one_file_is_one_domain)
{
	int fd = make_file();
	struct endpoint *from;

	CHECK_FAILS(try_domain(fd, 0), EAGAIN);
	CHECK_FAILS(try_domain(-2, O_CREAT), EBADF);
	from = xrc_pair(fd);
	CHECK_FAILS(try_domain(fd, O_CREAT | O_EXCL), EINVAL);
	deliver(from, make_srq(make_domain(fd, 0), from->peer->pd, from->peer->recv_cq));
}

CASE(new_file_is_not_taken_for_a_deleted_one)
{
	for (int i = 0; i < 4; i++) {
		FILE *file = own(tmpfile(), close_file);

		make_domain(fileno(file), O_CREAT | O_EXCL);
		CHECK_EQUAL(destroy(file), 0);
	}
}

static struct ibv_qp *try_open(struct ibv_xrcd *domain, uint32_t qpn)
{
	struct ibv_qp_open_attr attr = { IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
						 IBV_QP_OPEN_ATTR_TYPE,
					 qpn, domain, .qp_type = IBV_QPT_XRC_RECV };

	return ibv_open_qp(nic()->context, &attr);
}

CASE(target_lives_as_long_as_any_handle)
{
	struct endpoint *from = xrc_pair(-1), *to = from->peer;
	struct ibv_qp *opened = own(try_open(to->shape.xrcd, to->card.qpn), call_destroy_qp);

	CHECK_FAILS(try_open(make_domain(-1, O_CREAT), to->card.qpn), EINVAL);
	CHECK_FAILS(try_open(to->shape.xrcd, from->card.qpn), EINVAL);
	CHECK_EQUAL(destroy(to->qp), 0);
	deliver(from, srq_for(to));
	PERFORM(from, request_to(from, 0, IBV_WR_SEND, 0), IBV_WC_REM_INV_REQ_ERR);
	EXPECT_EVENT(IBV_EVENT_QP_REQ_ERR, opened);
	CHECK_EQUAL(destroy(opened), 0);
	CHECK_FAILS(try_open(to->shape.xrcd, to->card.qpn), EINVAL);
}

CASE(events_stay_with_the_first_handle_while_it_lasts)
{
	struct endpoint *from = xrc_pair(-1), *to = from->peer;
	struct ibv_qp *second = own(try_open(to->shape.xrcd, to->card.qpn), call_destroy_qp);

	own(try_open(to->shape.xrcd, to->card.qpn), call_destroy_qp);
	CHECK_EQUAL(destroy(second), 0);
	PERFORM(from, request_to(from, 0, IBV_WR_SEND, 0), IBV_WC_REM_INV_REQ_ERR);
	EXPECT_EVENT(IBV_EVENT_QP_REQ_ERR, to->qp);
}

CASE(misuse_is_refused)
{
	struct endpoint *from = xrc_pair(-1), *to = from->peer;
	struct ibv_qp_init_attr_ex foreign = { .qp_type = IBV_QPT_XRC_RECV,
					       .comp_mask = IBV_QP_INIT_ATTR_XRCD,
					       .xrcd = to->shape.xrcd };
	struct ibv_qp_init_attr rc = to->shape.init;

	rc.qp_type = IBV_QPT_RC;
	rc.srq = srq_for(to);
	CHECK_FAILS(ibv_create_qp(to->pd, &rc), EINVAL);
	CHECK_FAILS(ibv_create_qp_ex(make_context(), &foreign), EINVAL);
	CHECK_EQUAL(try_receive(from, NULL, 0), EINVAL);
	CHECK_EQUAL(try_receive(to, NULL, 0), EINVAL);
	CHECK_EQUAL(try_post(to, request_for(to, IBV_WR_SEND, 0)), EINVAL);
	CHECK_EQUAL(destroy(to->recv_cq), EBUSY);
	CHECK_EQUAL(destroy(to->shape.xrcd), EBUSY);
}

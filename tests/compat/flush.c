/*
 * The builders that follow wr_abort, called through the header of the release under test: an
 * atomic write and a flush, on a QP that is connected to itself. WITH_FLUSH says that the header
 * has them.
 */
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef WITH_FLUSH

#define CHECK(condition) \
	do { \
		if (!(condition)) { \
			fprintf(stderr, "line %d: not %s\n", __LINE__, #condition); \
			exit(1); \
		} \
	} while (0)

enum {
	DEADLINE_SECONDS = 30,
	ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_FLUSH_GLOBAL,
};

static void connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = 1,
		.qp_access_flags = ACCESS,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.timeout = 14,
		.retry_cnt = 7,
		.ah_attr = { .is_global = 1,
			     .port_num = 1,
			     .grh = { .sgid_index = 1, .hop_limit = 1 } },
	};

	CHECK(!ibv_query_gid(qp->context, 1, 1, &attr.ah_attr.grh.dgid));
	CHECK(!ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	CHECK(!ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				     IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				     IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	CHECK(!ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				     IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
}

static struct ibv_qp_ex *make_qp(struct ibv_context *context)
{
	struct ibv_cq *cq = ibv_create_cq(context, 4, NULL, NULL, 0);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 4, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = ibv_alloc_pd(context),
		.send_ops_flags = IBV_QP_EX_WITH_FLUSH | IBV_QP_EX_WITH_ATOMIC_WRITE,
	};
	struct ibv_qp *qp;

	CHECK(cq && attr.pd);
	CHECK(qp = ibv_create_qp_ex(context, &attr));
	connect_to_itself(qp);
	return ibv_qp_to_qp_ex(qp);
}

static void expect(struct ibv_qp_ex *qp, enum ibv_wc_opcode opcode, enum ibv_wc_status status)
{
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(qp->qp_base.send_cq, 1, &wc)))
		continue;
	CHECK(count == 1);
	printf("opcode %d: %s\n", opcode, ibv_wc_status_str(wc.status));
	CHECK(wc.status == status);
	CHECK(status != IBV_WC_SUCCESS || wc.opcode == opcode);
}

int main(void)
{
	static uint64_t word;
	const uint64_t value = 0x0123456789abcdef;
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;
	struct ibv_qp_ex *qp;
	struct ibv_mr *mr;

	alarm(DEADLINE_SECONDS);
	CHECK(devices && *devices);
	CHECK(context = ibv_open_device(*devices));
	CHECK(qp = make_qp(context));
	CHECK(mr = ibv_reg_mr(qp->qp_base.pd, &word, sizeof(word), ACCESS));

	ibv_wr_start(qp);
	ibv_wr_atomic_write(qp, mr->rkey, (uintptr_t)&word, &value);
	ibv_wr_flush(qp, mr->rkey, (uintptr_t)&word, sizeof(word), IBV_FLUSH_GLOBAL,
		     IBV_FLUSH_RANGE);
	CHECK(!ibv_wr_complete(qp));
	expect(qp, IBV_WC_ATOMIC_WRITE, IBV_WC_SUCCESS);
	expect(qp, IBV_WC_FLUSH, IBV_WC_SUCCESS);
	CHECK(word == value);

	/* The responder refuses this kind, and so fails the QP before its own NAK can arrive. */
	ibv_wr_start(qp);
	ibv_wr_flush(qp, mr->rkey, (uintptr_t)&word, sizeof(word), IBV_FLUSH_PERSISTENT,
		     IBV_FLUSH_RANGE);
	CHECK(!ibv_wr_complete(qp));
	expect(qp, IBV_WC_FLUSH, IBV_WC_WR_FLUSH_ERR);
	return 0;
}

#else

int main(void)
{
	puts("SKIP: this header has no ibv_wr_flush");
	return 77;
}

#endif

/* A WRITE into an MR whose block has been freed, and a new block allocated. For the sanitizers. */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : err(2, "line %d: %s", __LINE__, #condition))

enum {
	SIZE = 1 << 20,
	RIGHTS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
};

static struct ibv_qp *connect_to_itself(struct ibv_pd *pd)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 2, NULL, NULL, 0);
	struct ibv_qp *qp = ibv_create_qp(
		pd,
		&(struct ibv_qp_init_attr){ NULL, cq, cq, NULL, { 1, 1, 1, 1 }, IBV_QPT_UC, 1 });
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
				    .port_num = 1,
				    .qp_access_flags = RIGHTS,
				    .path_mtu = IBV_MTU_1024,
				    .ah_attr = { .is_global = 1, .port_num = 1 } };

	CHECK(qp && !ibv_query_gid(pd->context, 1, 0, &attr.ah_attr.grh.dgid));
	attr.dest_qp_num = qp->qp_num;
	CHECK(!ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	CHECK(!ibv_modify_qp(qp, &attr,
			     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				     IBV_QP_RQ_PSN));
	attr.qp_state = IBV_QPS_RTS;
	CHECK(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
	return qp;
}

int main(void)
{
	static char message[SIZE];
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_pd *pd = ibv_alloc_pd(ibv_open_device(devices[0]));
	struct ibv_qp *qp = connect_to_itself(pd);
	struct ibv_mr *source = ibv_reg_mr(pd, memset(message, 'w', SIZE), SIZE, 0);
	struct ibv_mr *target = ibv_reg_mr(pd, malloc(SIZE), SIZE, RIGHTS);
	struct ibv_sge sge = { (uintptr_t)message, SIZE, source->lkey };
	struct ibv_send_wr *bad, write = { .sg_list = &sge,
					   .num_sge = 1,
					   .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
					   .wr.rdma = { (uintptr_t)target->addr, target->rkey } };
	struct ibv_recv_wr *bad_receive;
	struct ibv_wc completion;
	char *fresh;

	free(target->addr);
	fresh = calloc(1, SIZE);
	CHECK(!ibv_post_recv(qp, &(struct ibv_recv_wr){ 0 }, &bad_receive));
	CHECK(!ibv_post_send(qp, &write, &bad));
	for (int done = 0; done < 2;)
		done += ibv_poll_cq(qp->send_cq, 1, &completion) == 1 && !completion.status;
	CHECK(fresh == target->addr);
	puts(memchr(fresh, 'w', SIZE) ? "the new owner was overwritten"
				      : "the new owner is untouched");
	free(fresh);
	ibv_free_device_list(devices);
	return ibv_close_device(pd->context);
}

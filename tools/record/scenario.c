/*
 * One end of a small verbs exchange, for the reference traces. The ends meet over TCP.
 *
 *   scenario NAME GID-INDEX [RESPONDER-ADDRESS]
 */
#include <arpa/inet.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(EXIT_FAILURE)))
#define RIGHTS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

enum {
	TCP_PORT = 18515,
	QKEY = 0x11111111,
	SLOT = 8192,
	SLOTS = 4,
	RNR_MICROSECONDS = 200000, /* between two and three RNR waits */
};

/* The first row whose word is in the scenario's name. A step of opcode 0 and length 0 ends it. */
static const struct script {
	const char *word;
	struct step {
		enum ibv_wr_opcode opcode;
		uint32_t length;
		uint64_t operand, swap;
		bool has_wrong_key;
	} steps[SLOTS];
} scripts[] = {
	{ "ud-", { { IBV_WR_SEND, 101 }, { IBV_WR_SEND_WITH_IMM, 1024 } } },
	{ "atomic",
	  { { IBV_WR_ATOMIC_FETCH_AND_ADD, 8, 1 },
	    { IBV_WR_ATOMIC_CMP_AND_SWP, 8, 0x0706050403020101, 42 },
	    { IBV_WR_ATOMIC_CMP_AND_SWP, 8, 7, 8 } } },
	{ "read", { { IBV_WR_RDMA_READ, 3501 }, { IBV_WR_RDMA_READ, 16 } } },
	{ "write",
	  { { IBV_WR_RDMA_WRITE_WITH_IMM, 2501 },
	    { IBV_WR_RDMA_WRITE_WITH_IMM, 16 },
	    { IBV_WR_RDMA_WRITE, 1025 } } },
	{ "access",
	  { { IBV_WR_RDMA_WRITE, 16 }, { IBV_WR_RDMA_WRITE, 16, .has_wrong_key = true } } },
	{ "rnr", { { IBV_WR_SEND, 64 } } },
	{ "ack-lost", { { IBV_WR_SEND, 64 } } },
	{ "seq-nak", { { IBV_WR_SEND, 4500 } } },
	{ "", { { IBV_WR_SEND, 2501 }, { IBV_WR_SEND_WITH_IMM, 16 }, { IBV_WR_SEND, 0 } } },
};

static _Alignas(4096) uint8_t buffer[SLOT * SLOTS];
static const char *name;
static struct ibv_qp *qp;
static struct ibv_mr *mr;
static struct ibv_ah *ah;
static struct card {
	union ibv_gid gid;
	uint64_t address;
	uint32_t qpn, rkey;
} peer;

static int meet(const char *responder)
{
	struct sockaddr_in address = { AF_INET, htons(TCP_PORT) };
	int fd = socket(AF_INET, SOCK_STREAM, 0), yes = 1;

	if (responder) {
		MUST(inet_pton(AF_INET, responder, &address.sin_addr) == 1);
		MUST(!connect(fd, (struct sockaddr *)&address, sizeof(address)));
		return fd;
	}
	MUST(!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)));
	MUST(!bind(fd, (struct sockaddr *)&address, sizeof(address)) && !listen(fd, 1));
	return accept(fd, NULL, NULL);
}

static void exchange(int fd, const void *ours, void *theirs, ssize_t size)
{
	MUST(write(fd, ours, size) == size && recv(fd, theirs, size, MSG_WAITALL) == size);
}

static void keep_step(int fd)
{
	char byte = 0;

	exchange(fd, &byte, &byte, 1);
}

static void create_qp(bool is_responder)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && *devices ? ibv_open_device(*devices) : NULL;
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	struct ibv_qp_init_attr attr = { .cap = { SLOTS, SLOTS, 1, 1 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };

	MUST(pd);
	mr = ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE | RIGHTS);
	attr.send_cq = attr.recv_cq = ibv_create_cq(context, 2 * SLOTS, NULL, NULL, 0);
	MUST(mr && attr.send_cq);
	if (name[0] == 'u')
		attr.qp_type = name[1] == 'd' ? IBV_QPT_UD : IBV_QPT_UC;
	/* A spare QP, so that the two ends get different numbers. */
	MUST(!is_responder || ibv_create_qp(pd, &attr));
	qp = ibv_create_qp(pd, &attr);
	MUST(qp);
}

static void connect_qp(uint8_t gid_index)
{
	uint32_t psn = strstr(name, "wrap") ? 0xfffffe : 100;
	struct ibv_qp_attr attr = { .port_num = 1,
				    .qkey = QKEY,
				    .qp_access_flags = RIGHTS,
				    .path_mtu = IBV_MTU_1024,
				    .dest_qp_num = peer.qpn,
				    .rq_psn = psn,
				    .sq_psn = psn,
				    .max_rd_atomic = 4,
				    .max_dest_rd_atomic = 4,
				    .min_rnr_timer = 26,
				    .timeout = 15,
				    .retry_cnt = 7,
				    .rnr_retry = 7,
				    .ah_attr = {
					    { peer.gid, .sgid_index = gid_index, .hop_limit = 64 },
					    .is_global = 1,
					    .port_num = 1 } };
	bool is_ud = qp->qp_type == IBV_QPT_UD, is_rc = qp->qp_type == IBV_QPT_RC;
	const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				 (is_ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
		[IBV_QPS_RTR] =
			(is_ud ? 0
			       : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
			(is_rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0),
		[IBV_QPS_RTS] =
			IBV_QP_SQ_PSN | (is_rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
							 IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC
					       : 0),
	};

	for (int state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		attr.qp_state = state;
		MUST(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[state]));
	}
	ah = is_ud ? ibv_create_ah(qp->pd, &attr.ah_attr) : NULL;
	MUST(ah || !is_ud);
}

static void perform(const struct step *step)
{
	struct ibv_sge sge = { (uintptr_t)buffer, step->length, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = step->length > 0,
					.opcode = step->opcode,
					.imm_data = htonl(0x11223344) };
	struct ibv_wc wc;

	if (ah)
		wr.wr.ud = (__typeof__(wr.wr.ud)){ ah, peer.qpn, QKEY };
	else if (step->operand)
		wr.wr.atomic = (__typeof__(wr.wr.atomic)){ peer.address, step->operand, step->swap,
							   peer.rkey };
	else
		wr.wr.rdma =
			(__typeof__(wr.wr.rdma)){ peer.address, peer.rkey ^ step->has_wrong_key };
	MUST(!ibv_post_send(qp, &wr, &bad));
	while (!ibv_poll_cq(qp->send_cq, 1, &wc))
		usleep(1000);
	MUST(wc.status == (step->has_wrong_key ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS));
}

static void request(int fd)
{
	const struct script *script = scripts;

	while (!strstr(name, script->word))
		script++;
	keep_step(fd);
	for (const struct step *step = script->steps; step->opcode || step->length; step++)
		perform(step);
}

static void respond(int fd)
{
	bool is_late = strstr(name, "rnr");

	if (is_late) {
		keep_step(fd);
		usleep(RNR_MICROSECONDS);
	}
	for (size_t slot = 1; slot < SLOTS; slot++) {
		struct ibv_sge sge = { (uintptr_t)buffer + slot * SLOT, SLOT, mr->lkey };
		struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

		MUST(!ibv_post_recv(qp, &wr, &bad));
	}
	if (!is_late)
		keep_step(fd);
}

int main(int argc, char **argv)
{
	struct card own = { .address = (uintptr_t)buffer };
	uint8_t gid_index;
	int fd;

	if (argc != 3 && argc != 4) {
		fputs("usage: scenario NAME GID-INDEX [RESPONDER-ADDRESS]\n", stderr);
		return 2;
	}
	name = argv[1];
	gid_index = (uint8_t)strtoul(argv[2], NULL, 10);
	for (size_t i = 0; i < sizeof(buffer); i++)
		buffer[i] = (uint8_t)i;
	create_qp(!argv[3]);
	own.qpn = qp->qp_num;
	own.rkey = mr->rkey;
	MUST(!ibv_query_gid(qp->context, 1, gid_index, &own.gid));
	fd = meet(argv[3]);
	exchange(fd, &own, &peer, sizeof(peer));
	connect_qp(gid_index);
	(argv[3] ? request : respond)(fd);
	keep_step(fd);
	return EXIT_SUCCESS;
}

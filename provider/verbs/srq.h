/* The verbs of shared receive queues. */
#pragma once

#include "provider/verbs/xrcd.h"

struct verbs_srq {
	struct ibv_srq verbs;
	struct object object;
	struct ibv_xrcd *xrcd;
};

/* NULL for NULL. */
static inline struct srq *srq_of(struct ibv_srq *verbs)
{
	return verbs ? container_of(verbs, struct verbs_srq, verbs)->object.srq : NULL;
}

struct ibv_srq *verb_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr);
struct ibv_srq *verb_create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr);
int verb_destroy_srq(struct ibv_srq *verbs);
int verb_modify_srq(struct ibv_srq *verbs, struct ibv_srq_attr *attr, int mask);
int verb_query_srq(struct ibv_srq *verbs, struct ibv_srq_attr *attr);
int verb_get_srq_num(struct ibv_srq *verbs, uint32_t *number);
int verb_post_srq_recv(struct ibv_srq *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

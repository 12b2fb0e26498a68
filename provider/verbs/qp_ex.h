/* The ibv_wr_* interface. Requests are built up in a batch, which is posted whole or not at all. */
#pragma once

#include "provider/verbs/abi.h"

struct qp;

struct batch {
	pthread_mutex_t lock; /* from ibv_wr_start to its end */
	uint8_t *drafts;
	uint32_t count, capacity;
	int error; /* the first, negative */
};

/* Which IBV_QP_EX_WITH_ flags a QP of this type can have. */
uint64_t qp_ex_operations(enum ibv_qp_type type);

void qp_ex_init(struct abi_qp *abi, struct batch *batch);

/* The verbs of protection domains, and of the memory regions and address handles in them. */
#pragma once

#include "provider/verbs/context.h"
#include "transport/engine/region.h"

struct verbs_pd {
	struct ibv_pd verbs;
	struct object object;
	struct pd *pd;
};

static inline struct pd *pd_of(struct ibv_pd *verbs)
{
	return container_of(verbs, struct verbs_pd, verbs)->pd;
}

struct ibv_pd *verb_alloc_pd(struct ibv_context *context);
int verb_dealloc_pd(struct ibv_pd *verbs);
struct ibv_mr *verb_reg_mr(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
			   int access);
int verb_dereg_mr(struct ibv_mr *verbs);
struct ibv_ah *verb_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int verb_destroy_ah(struct ibv_ah *verbs);

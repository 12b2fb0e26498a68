/* The program at the device's end. It knows the device through libibverbs alone. */
#pragma once

#include <infiniband/verbs.h>

#include "tools/conform/script/step.h"

#define MAX_REGIONS 8
#define QUEUE_DEPTH 64

/* What one script makes. */
struct objects {
	struct step setup; /* its `qp` line */
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_qp
		*marker; /* an RC QP whose ACKs show the tester that the device has caught up */
	struct ibv_ah *ah;
	struct ibv_mw *window;
	struct ibv_mr *regions[MAX_REGIONS];
	unsigned int region_count;
	uint32_t lkey, rkey; /* the newest */
};

struct driver {
	struct ibv_context *context;
	struct ibv_pd *pd, *foreign_pd;
	struct ibv_ah_attr path; /* to the tester */
	uint8_t *buffer;
	struct objects made;
};

/* The reply is `ok` unless it makes another. Returns 0 or a negative errno. */
typedef int command(struct driver *driver, const struct step *step, struct step *reply);

command make_qp, modify_qp, make_region, drop_region, bind_window;
command store_word, post_receive, post_request, poll_completion, poll_event, query_state;
command inspect_memory;

void destroy_objects(struct driver *driver);

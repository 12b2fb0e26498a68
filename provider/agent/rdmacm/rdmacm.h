/* What the kernel does behind /dev/infiniband/rdma_cm. */
#pragma once

#include "provider/agent/rdmacm/ports.h"
#include "provider/agent/rdmacm/qp1.h"
#include "provider/os/routing.h"

struct rdmacm {
	const struct settings *settings;
	struct loop *loop;
	struct table channels, ids, groups;
	struct ports ports;
	struct routing routing;
	struct qp1 qp1;
	struct complaint refusal;      /* why the current command fails */
	const struct channel *closing; /* whose ids are being destroyed, or NULL */
};

int rdmacm_open(struct rdmacm *rdmacm, const struct settings *settings, const struct slots *slots,
		struct loop *loop);

/* Whether a channel is open, or last words to its peers have yet to leave. */
bool rdmacm_is_busy(const struct rdmacm *rdmacm);

uint32_t rdmacm_random(void);

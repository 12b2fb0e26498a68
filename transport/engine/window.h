/* Memory windows: regions that a work request lays over part of an MR. */
#pragma once

#include "transport/engine/region.h"

/* Objects are named by their keys, since they may be gone when the request's turn comes. */
struct window_binding {
	uint32_t window_key;
	uint32_t new_rkey; /* only the low 8 bits count */
	uint32_t region_lkey;
	unsigned int access;
	uint64_t address, length;
};

/* These act for a QP, and return false after filling in `fault`. */
bool window_bind(const struct pd *pd, uint32_t qpn, const struct window_binding *binding,
		 struct fault *fault);
bool window_invalidate(const struct pd *pd, uint32_t qpn, uint32_t rkey, struct fault *fault);

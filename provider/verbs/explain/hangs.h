/* Waits that a program brings on itself, and that nothing will ever end. */
#pragma once

#include "provider/verbs/cq.h"

/* With the lock. A CQ has been armed while it holds completions. */
void hangs_suspect_cq(struct verbs_cq *cq);

/* With the lock, when the explainer's `next_watch` has come. */
void hangs_look_at_cqs(struct device *device, uint64_t now);

/* Without the lock. Waits, as destroy calls do, until `*acknowledged` has reached `delivered`. */
void await_acknowledgements(struct device *device, pthread_mutex_t *mutex, pthread_cond_t *cond,
			    const uint32_t *acknowledged, uint32_t delivered, const char *by);

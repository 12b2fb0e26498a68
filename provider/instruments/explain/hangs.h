/* Waits that a program brings on itself, and that nothing will ever end. These are hooks. */
#pragma once

#include "provider/instruments/explain/explainer.h"

void hangs_note_arming(struct instrument *self, struct object *cq);
void hangs_look_at_cqs(struct instrument *self, uint64_t now);
void hangs_explain_destroy(struct instrument *self, const struct object *object,
			   const struct event_source *source);

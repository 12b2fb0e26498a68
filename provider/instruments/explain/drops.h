/* Which dropped packets are worth a word. Most are late, or will be sent again. */
#pragma once

#include "provider/instruments/explain/wording.h"

/* The event must have a packet and an envelope. */
bool drop_is_a_mistake(struct explainer *explainer, const struct scene *scene,
		       const struct event *event);

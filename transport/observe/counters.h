/* Counts trouble by its cause. */
#pragma once

#include "transport/observe/event.h"

struct counters {
	uint64_t by_cause[CAUSE_COUNT];
};

void counters_notice(struct counters *counters, const struct event *event);

#include "transport/observe/counters.h"

void counters_notice(struct counters *counters, const struct event *event)
{
	if (BIT(event->kind) & TROUBLE_EVENTS)
		counters->by_cause[event->fault.cause]++;
}

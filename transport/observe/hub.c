#include "transport/observe/hub.h"

#include "transport/observe/counters.h"

static void notice(struct observer *observer, const struct event *event)
{
	const struct hub *hub = container_of(observer, struct hub, observer);

	counters_notice(observer->counters, event);
	for (unsigned int i = 0; i < hub->member_count; i++)
		if (hub->members[i]->wanted & BIT(event->kind))
			hub->members[i]->notice(hub->members[i], event);
}

void hub_init(struct hub *hub, struct counters *counters)
{
	*hub = (struct hub){ { TROUBLE_EVENTS, notice, counters } };
}

void hub_join(struct hub *hub, struct observer *member)
{
	hub->members[hub->member_count++] = member;
	hub_refresh(hub);
}

void hub_remove_last(struct hub *hub)
{
	hub->member_count--;
	hub_refresh(hub);
}

void hub_refresh(struct hub *hub)
{
	hub->observer.wanted = TROUBLE_EVENTS;
	for (unsigned int i = 0; i < hub->member_count; i++)
		hub->observer.wanted |= hub->members[i]->wanted;
}

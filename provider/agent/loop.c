#include "provider/agent/loop.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>

#include "provider/os/clock.h"

int loop_init(struct loop *loop)
{
	*loop = (struct loop){ .epoll = epoll_create1(EPOLL_CLOEXEC) };
	list_init(&loop->alarms);
	return loop->epoll < 0 ? -errno : 0;
}

static int add(struct loop *loop, struct watch *watch, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	return epoll_ctl(loop->epoll, EPOLL_CTL_ADD, watch->fd, &event) ? -errno : 0;
}

int loop_add_watch(struct loop *loop, struct watch *watch)
{
	return add(loop, watch, EPOLLIN);
}

int loop_add_hangup_watch(struct loop *loop, struct watch *watch)
{
	return add(loop, watch, EPOLLHUP);
}

void loop_remove_watch(struct loop *loop, struct watch *watch)
{
	epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
}

void loop_add_alarm(struct loop *loop, struct alarm *alarm)
{
	list_append(&loop->alarms, &alarm->node);
}

static void fire_alarms(struct loop *loop)
{
	uint64_t now = clock_now();

	list_for_each(node, &loop->alarms) {
		struct alarm *alarm = container_of(node, struct alarm, node);

		if (alarm->deadline <= now) {
			alarm->deadline = NEVER;
			alarm->expired(alarm, now);
		}
	}
}

static int milliseconds_to_wait(const struct loop *loop)
{
	uint64_t now = clock_now();
	uint64_t first = NEVER;

	list_for_each(node, &loop->alarms)
		first = min_u64(first, container_of(node, struct alarm, node)->deadline);
	if (first == NEVER)
		return -1;
	return (int)min_u64(div_round_up(max_u64(first, now) - now, MILLISECOND), INT_MAX);
}

int loop_run(struct loop *loop)
{
	while (!loop->stopped) {
		struct epoll_event event;
		/* One at a time, so that no event waits here for a watch that has been freed. */
		int count = epoll_wait(loop->epoll, &event, 1, milliseconds_to_wait(loop));

		if (count < 0 && errno != EINTR)
			return -errno;
		if (count > 0) {
			struct watch *watch = event.data.ptr;

			watch->ready(watch);
		}
		fire_alarms(loop);
	}
	return 0;
}

#include "provider/preload/spent_events.h"

#include <fcntl.h>
#include <rdma/rdma_user_cm.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "provider/preload/explanations.h"
#include "provider/preload/lookout.h"
#include "transport/base/util.h"

#define PLACES 256

/* By their numbers in enum rdma_cm_event_type. */
static const struct {
	const char *event, *call, *next;
} steps[] = {
	[0] = { "ADDR_RESOLVED", "rdma_resolve_addr", "rdma_resolve_route" },
	[2] = { "ROUTE_RESOLVED", "rdma_resolve_route", "rdma_connect" },
};

/* Channels whose descriptors meet in one place push each other out, and go unexplained. */
static struct history {
	_Atomic ino_t inode;
	_Atomic uint32_t ids;	/* that it has ever had */
	_Atomic pid_t resolver; /* the thread whose resolve call was the last to ask for an event */
	_Atomic uint32_t event; /* the last that was taken */
	atomic_bool has_answer; /* which that thread took itself */
	atomic_bool is_waited_for; /* with no command since */
} histories[PLACES];

static struct history *history_of(const struct channel *channel)
{
	return &histories[channel->fd % PLACES];
}

static void note_event(struct history *history, const struct cm_result *result)
{
	struct rdma_ucm_event_resp event;

	memcpy(&event, result->out, sizeof(event));
	history->event = event.event;
	history->has_answer = history->resolver == gettid();
}

void spent_events_follow(const struct channel *channel, const struct cm_call *call,
			 const struct cm_result *result, int error)
{
	struct history *history = history_of(channel);
	uint32_t command = call->command;

	if (atomic_exchange(&history->inode, channel->inode) != channel->inode) {
		history->ids = 0;
		history->has_answer = false;
	}
	history->is_waited_for = false;
	if (error || command == RDMA_USER_CM_CMD_QUERY || command == RDMA_USER_CM_CMD_QUERY_ROUTE ||
	    command == RDMA_USER_CM_CMD_INIT_QP_ATTR || command == RDMA_USER_CM_CMD_SET_OPTION)
		return;
	if (command == RDMA_USER_CM_CMD_GET_EVENT) {
		note_event(history, result);
		return;
	}
	history->has_answer = false;
	history->ids +=
		command == RDMA_USER_CM_CMD_CREATE_ID || command == RDMA_USER_CM_CMD_MIGRATE_ID;
	history->resolver = command == RDMA_USER_CM_CMD_RESOLVE_IP ||
					    command == RDMA_USER_CM_CMD_RESOLVE_ADDR ||
					    command == RDMA_USER_CM_CMD_RESOLVE_ROUTE
				    ? gettid()
				    : 0;
}

static void explain_if_still_waiting(const struct channel *channel)
{
	struct history *history = history_of(channel);
	struct cm_explanation explanation = { 0 };
	uint32_t event = history->event;

	if (history->inode != channel->inode || event >= ARRAY_SIZE(steps) || !steps[event].event ||
	    !atomic_exchange(&history->is_waited_for, false))
		return;
	complain(&explanation.what, 0,
		 "rdma_get_cm_event is waiting, but the channel's only id has had its %s already.",
		 steps[event].event);
	complain(&explanation.why, 0,
		 " If the id was made without a channel, %s took that event itself. Go on to %s.",
		 steps[event].call, steps[event].next);
	explanation_print(&explanation);
}

void spent_events_note_wait(const struct channel *channel)
{
	struct history *history = history_of(channel);
	uint32_t event = history->event;

	if (history->inode != channel->inode || history->ids != 1 || !history->has_answer ||
	    event >= ARRAY_SIZE(steps) || !steps[event].event || history->resolver != gettid() ||
	    fcntl(channel->fd, F_GETFL) & O_NONBLOCK)
		return;
	history->is_waited_for = true;
	lookout_watch_wait(channel, explain_if_still_waiting);
}

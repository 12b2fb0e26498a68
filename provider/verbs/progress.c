#include "provider/verbs/progress.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "provider/ipc/message.h"
#include "provider/os/own_thread.h"
#include "provider/verbs/inspect/orders.h"
#include "provider/verbs/round.h"
#include "transport/engine/scheduler.h"

#define LONGEST_HOLD (100 * MICROSECOND)
#define SPIN_BEFORE_YIELD (25 * MICROSECOND)
#define LATE_READ (500 * MICROSECOND) /* of send buffers, under --strict */
#define FIRST_PAUSE (50 * MICROSECOND)
#define SHORTEST_LINGER (50 * MICROSECOND)
#define LONGEST_LINGER (2 * MILLISECOND)
#define LONG_STREAM (500 * MICROSECOND)

enum {
	STANDBY_TICK_MS = 1,
	POLLS_BEFORE_STANDBY = 16,
	MAX_PAUSE_DOUBLINGS = 8,
};

enum source {
	SOURCE_TIMER,
	SOURCE_SOCKET,
	SOURCE_AGENT,
	SOURCE_OTHER_AGENT,
	SOURCE_LOST,
};

static _Thread_local bool is_progress_thread;

bool progress_is_this_thread(void)
{
	return is_progress_thread;
}

/* The epoll calls are made directly, since librspreload takes them for its own. */
static int watch(const struct progress *progress, int operation, int fd, uint32_t events,
		 enum source source)
{
	struct epoll_event event = { events, { .u32 = source } };

	return syscall(SYS_epoll_ctl, progress->epoll_fd, operation, fd, &event) ? -errno : 0;
}

void progress_watch_agent(struct device *device, int fd)
{
	if (fd == device->session.fd)
		watch(&device->progress, EPOLL_CTL_ADD, fd, EPOLLIN, SOURCE_AGENT);
	else
		watch(&device->progress, EPOLL_CTL_ADD, fd, EPOLLRDHUP | EPOLLONESHOT,
		      SOURCE_OTHER_AGENT);
}

int progress_watch_socket(struct device *device, int fd)
{
	struct progress *progress = &device->progress;

	if (progress->ignores_sockets)
		return 0;
	return watch(progress, EPOLL_CTL_ADD, fd, EPOLLIN, SOURCE_SOCKET);
}

void progress_forget_socket(struct device *device, int fd)
{
	watch(&device->progress, EPOLL_CTL_DEL, fd, 0, SOURCE_SOCKET);
}

/* Even a muted watch would cost each sender a lock, so it is taken off altogether. */
static void ignore_sockets(struct device *device, bool ignores)
{
	if (device->progress.ignores_sockets == ignores)
		return;
	device->progress.ignores_sockets = ignores;
	for (int i = 0, fd; (fd = udp_socket_at(device->link, i)) >= 0; i++)
		watch(&device->progress, ignores ? EPOLL_CTL_DEL : EPOLL_CTL_ADD, fd, EPOLLIN,
		      SOURCE_SOCKET);
}

static void set_standby(struct device *device, bool stands_by)
{
	device->progress.stands_by = stands_by;
	ignore_sockets(device, stands_by);
}

static void wake_by(struct progress *progress, uint64_t due)
{
	struct itimerspec timer = { .it_value = { (time_t)(due / SECOND), (long)(due % SECOND) } };

	if (due >= progress->timer_due)
		return;
	progress->timer_due = due;
	timerfd_settime(progress->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
}

/* Makes sure that the thread wakes for what is left to do. */
static void plan(struct device *device, uint64_t now)
{
	struct progress *progress = &device->progress;
	uint64_t due = min_u64(engine_deadline(&device->engine), device->explainer.next_watch);

	if (progress->stands_by)
		return;
	if (device->faults)
		due = min_u64(due, faults_deadline(device));
	if (progress->backlog == BACKLOG_READY)
		due = now;
	else if (progress->backlog == BACKLOG_PAUSED)
		due = min_u64(due, now + (FIRST_PAUSE
					  << min_u64(progress->pauses / 16, MAX_PAUSE_DOUBLINGS)));
	if (progress->batching.holds_ack)
		due = min_u64(due, now + LONGEST_HOLD);
	wake_by(progress, due);
}

void progress_transmit(struct device *device)
{
	uint64_t now = round_read_clock(device);

	round_transmit(device, now);
	plan(device, now);
}

static void mark_work(struct progress *progress)
{
	atomic_store_explicit(&progress->marks, progress->marks + 1, memory_order_relaxed);
}

/* A round within the program's own call. Returns true if there was nothing to do. */
static bool work(struct device *device, uint64_t now)
{
	struct progress *progress = &device->progress;
	bool was_idle;

	mark_work(progress);
	was_idle = round_is_needless(device, now) || (!round_run(device, now) && progress->pauses);
	mark_work(progress);
	return was_idle;
}

/* A long message ends in a send that is part full, unless the next is there to fill it. */
static uint64_t packets_worth_sending(const struct send_queue *queue)
{
	return send_queue_at(queue, queue->posted - 1)->packets > 1 ? RUN_BUDGET : TURN_BUDGET;
}

void progress_posted(struct device *device, const struct qp *qp)
{
	struct progress *progress = &device->progress;
	const struct send_queue *queue = &qp->sq;
	uint64_t now = round_read_clock(device);
	uint64_t waiting = queue->next_psn - qp->requester.send_psn;
	/* Only behind requests that are still under way, and while the thread looks in often. */
	bool is_burst = progress->stands_by && queue->sending != queue->completed;
	bool may_wait = is_burst && waiting < packets_worth_sending(queue);

	if (device->strict && strict_reads_late(device)) {
		/* The next poll of an empty CQ sends it, or else the thread. */
		progress->looked_at = 0;
		wake_by(progress, now + LATE_READ);
		return;
	}
	if (batching_defer_post(&progress->batching, may_wait, now))
		return;
	if (is_burst && waiting >= RUN_BUDGET && device->state == DEVICE_WORKING) {
		/* Filling a queue can take longer than a tick, and must not look like leaving. */
		progress->looked_at = 0;
		work(device, now);
	} else {
		round_transmit(device, now);
	}
	if (may_wait)
		batching_sent_post(&progress->batching, round_read_clock(device));
	plan(device, now);
}

void progress_drain(struct device *device)
{
	round_drain(device);
	plan(device, device->neighbours.now);
}

static void count_poll(struct device *device)
{
	struct progress *progress = &device->progress;

	if (progress->stands_by || ++progress->streak < POLLS_BEFORE_STANDBY)
		return;
	set_standby(device, true);
	wake_by(progress, round_read_clock(device) + STANDBY_TICK_MS * MILLISECOND);
}

void progress_found_completions(struct device *device)
{
	/* One who waits for events empties its CQs just before it sleeps. */
	if (!device->progress.uses_events)
		count_poll(device);
}

bool progress_poll(struct device *device)
{
	struct progress *progress = &device->progress;
	uint64_t now = round_read_clock(device);
	bool was_idle = work(device, now);

	count_poll(device);
	plan(device, now);
	if (!was_idle || now - progress->polled_at > SPIN_BEFORE_YIELD)
		progress->idle_since = now;
	progress->polled_at = now;
	return now - progress->idle_since >= SPIN_BEFORE_YIELD;
}

bool progress_is_behind(const struct device *device)
{
	return !device->progress.looked_at && !device->progress.batching.holds_ack;
}

void progress_armed(struct device *device)
{
	device->progress.uses_events = true;
	progress_hand_back(device);
}

void progress_hand_back(struct device *device)
{
	struct progress *progress = &device->progress;
	uint64_t now;

	progress->streak = 0;
	if (!progress->stands_by)
		return;
	set_standby(device, false);
	/*
	 * The thread takes no lock on standby, so it has not noted that the timer ran out. That can
	 * happen until standby has ended, so the clock is read only now.
	 */
	now = round_read_clock(device);
	if (progress->timer_due <= now)
		progress->timer_due = NEVER;
	if (batching_holds_any(&progress->batching))
		round_transmit(device, now);
	plan(device, now);
}

/* Within a stream, looking again is cheaper for both sides than being woken. */
static uint64_t end_of_linger(uint64_t round_began, uint64_t now)
{
	/* The next batch takes about as long to send as this one took to receive. */
	return now + min_u64(SHORTEST_LINGER + 2 * (now - round_began), LONGEST_LINGER);
}

/* Works until there is no more to do, or the program has taken over. */
static void serve(struct device *device)
{
	struct progress *progress = &device->progress;
	uint64_t now = round_read_clock(device);
	uint64_t began = now, linger_until = 0;

	while (!progress->is_stopping && !progress->stands_by) {
		if (!(now < linger_until && round_is_needless(device, now)) &&
		    round_run(device, now) > 1 && !progress->batching.holds_ack)
			linger_until = end_of_linger(now, round_read_clock(device));
		if (progress->backlog != BACKLOG_READY && now >= linger_until)
			break;
		if (now - began > LONG_STREAM)
			ignore_sockets(device, true);
		device_unlock(device);
		device_lock_politely(device);
		now = round_read_clock(device);
	}
	ignore_sockets(device, progress->stands_by);
	if (progress->timer_due <= now)
		progress->timer_due = NEVER;
	plan(device, now);
}

/* Returns a bit for each source that is ready. */
static unsigned int await(const struct progress *progress)
{
	struct epoll_event events[8];
	long count = syscall(SYS_epoll_pwait, progress->epoll_fd, events, ARRAY_SIZE(events),
			     progress->stands_by ? STANDBY_TICK_MS : -1, NULL, 0);
	unsigned int sources = 0;

	/* A raw system call has closed our descriptors, so the device is lost. */
	if (count < 0 && errno != EINTR)
		return BIT(SOURCE_LOST);
	for (long i = 0; i < count; i++)
		sources |= BIT(events[i].data.u32);
	return sources;
}

static void fail_without_descriptors(struct device *device)
{
	if (device->state == DEVICE_WORKING)
		device_fail(device, "a raw system call has closed uroce's descriptors",
			    "Use libc's close or close_range, which spare them.");
}

static void *run(void *argument)
{
	struct device *device = argument;
	struct progress *progress = &device->progress;
	unsigned int marks_seen = 0;
	bool goes_on = true;

	prefer_quick_wakeups();
	is_progress_thread = true;
	while (goes_on) {
		unsigned int sources = await(progress);
		unsigned int marks = progress->marks;
		bool program_polls = marks != marks_seen || marks % 2;

		marks_seen = marks;
		if (progress->stands_by && program_polls && sources < BIT(SOURCE_AGENT))
			continue;
		device_lock(device);
		if (progress->is_stranded)
			sources = 0;
		if (sources & BIT(SOURCE_OTHER_AGENT))
			neighbours_sweep(&device->neighbours);
		if (sources & BIT(SOURCE_LOST))
			fail_without_descriptors(device);
		else if (sources & BIT(SOURCE_AGENT) && !orders_serve(device))
			device_fail(device, "the agent has died",
				    "Opening it again starts a new agent.");
		if (!program_polls)
			progress_hand_back(device);
		if (device->state == DEVICE_WORKING)
			serve(device);
		/* Peers would take a slot that nobody reads for a slow one, and wait for ever. */
		if (device->state == DEVICE_FAILED)
			device_disconnect(device);
		goes_on = !progress->is_stopping && device->state == DEVICE_WORKING;
		device_unlock(device);
	}
	return own_thread_end();
}

int progress_start(struct device *device)
{
	struct progress *progress = &device->progress;
	int error;

	progress->timer_due = NEVER;
	progress->epoll_fd = descriptor_adopt((int)syscall(SYS_epoll_create1, EPOLL_CLOEXEC));
	if (progress->epoll_fd < 0)
		return progress->epoll_fd;
	progress->timer_fd =
		descriptor_adopt(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
	if (progress->timer_fd < 0)
		return progress->timer_fd;
	error = watch(progress, EPOLL_CTL_ADD, progress->timer_fd, EPOLLIN | EPOLLET, SOURCE_TIMER);
	for (unsigned int i = 0; !error && i < device->settings.address_count; i++)
		error = progress_watch_socket(device, device->grant.sockets[i]);
	progress_watch_agent(device, device->session.fd);
	return error ? error : own_thread_start(&progress->thread, "uroce", run, device);
}

bool progress_stop(struct device *device)
{
	struct progress *progress = &device->progress;
	struct itimerspec timer;

	if (progress->is_stopping)
		return !progress->is_stranded;
	device_lock(device);
	progress->is_stopping = true;
	progress->is_stranded =
		progress->timer_fd >= 0 && timerfd_gettime(progress->timer_fd, &timer);
	if (progress->is_stranded) {
		fail_without_descriptors(device);
	} else {
		progress_hand_back(device);
		progress->timer_due = NEVER;
		wake_by(progress, round_read_clock(device));
	}
	device_unlock(device);
	if (!progress->is_stranded)
		pthread_join(progress->thread, NULL);
	return !progress->is_stranded;
}

void progress_close(struct device *device)
{
	struct progress *progress = &device->progress;

	if (progress->epoll_fd >= 0)
		descriptor_close(progress->epoll_fd);
	if (progress->timer_fd >= 0)
		descriptor_close(progress->timer_fd);
	progress->epoll_fd = progress->timer_fd = -1;
}

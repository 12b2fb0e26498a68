#include "provider/verbs/progress.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "provider/protocol/clock.h"
#include "provider/protocol/message.h"
#include "provider/verbs/call.h"
#include "provider/verbs/explain/hangs.h"
#include "provider/verbs/inspect/orders.h"

#define LONGEST_HOLD (100 * MICROSECOND)
/* For packets from elsewhere: how often to look, and for how long to expect them after a send. */
#define LOOK_INTERVAL (20 * MICROSECOND)
#define REMOTE_SPELL (100 * MILLISECOND)
#define SPIN_BEFORE_YIELD (25 * MICROSECOND)
#define LATE_READ (500 * MICROSECOND) /* of send buffers, under --strict */
#define FIRST_PAUSE (50 * MICROSECOND)
/* Within a stream, looking again is cheaper for both sides than being woken. */
#define LINGER (50 * MICROSECOND)

enum {
	STANDBY_TICK_MS = 1,
	FULL_SEND_PACKETS = 60,
	FULL_SEND_BYTES = 32 << 10,
	POLLS_BEFORE_STANDBY = 16,
	MAX_PAUSE_DOUBLINGS = 8,
	/* More than a socket can hold. */
	SOCKET_BYTES = 8 << 20,
	DATAGRAM_OVERHEAD = 512,
};

enum source {
	SOURCE_TIMER,
	SOURCE_SOCKET,
	SOURCE_AGENT,
	SOURCE_OTHER_AGENT,
	SOURCE_LOST,
};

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

	return progress->stands_by ? 0 : watch(progress, EPOLL_CTL_ADD, fd, EPOLLIN, SOURCE_SOCKET);
}

void progress_forget_socket(struct device *device, int fd)
{
	watch(&device->progress, EPOLL_CTL_DEL, fd, 0, SOURCE_SOCKET);
}

/* Even a muted watch would cost each sender a lock, so it is taken off altogether. */
static void set_standby(struct device *device, bool stands_by)
{
	device->progress.stands_by = stands_by;
	for (int i = 0, fd; (fd = udp_socket_at(device->link, i)) >= 0; i++)
		watch(&device->progress, stands_by ? EPOLL_CTL_DEL : EPOLL_CTL_ADD, fd, EPOLLIN,
		      SOURCE_SOCKET);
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

static uint64_t read_clock(struct device *device)
{
	return device->neighbours.now = clock_now();
}

static void transmit(struct device *device, uint64_t now)
{
	struct progress *progress = &device->progress;
	uint64_t sent = device->engine.packets_sent;

	if (device->faults)
		faults_tick(device, now);
	progress->backlog = engine_transmit(&device->engine, now);
	udp_flush(device->link);
	if (progress->batching.holds_ack)
		atomic_store_explicit(&device->slot->held_ack.is_held, false, memory_order_release);
	batching_release(&progress->batching, !current_call.verb);
	progress->pauses = device->engine.packets_sent == sent ? progress->pauses + 1 : 0;
	/* Sending has freed our reservation, which may be all that we waited for. */
	if (progress->backlog == BACKLOG_PAUSED && !progress->pauses)
		progress->backlog = BACKLOG_READY;
}

static void deliver(void *context, const struct datagram *datagram)
{
	struct device *device = context;
	const struct opcode_info *opcode = &opcode_table[datagram->bytes[0]];

	if (!(opcode->flags & IS_RESPONSE)) {
		device->progress.has_new_request = true;
		device->progress.last_request_was_write =
			opcode->operation == OPERATION_WRITE && !(opcode->flags & HAS_IMMEDIATE);
	}
	if (device->faults)
		faults_receive(device, datagram);
	else
		engine_receive(&device->engine, datagram, device->neighbours.now);
}

static void publish_debts(struct device *device)
{
	uint64_t debts[DEBT_BITS / 64] = { 0 };

	engine_mark_debts(&device->engine, debts, DEBT_BITS);
	for (size_t i = 0; i < ARRAY_SIZE(debts); i++)
		atomic_store_explicit(&device->slot->debts[i], debts[i], memory_order_release);
	device->progress.has_debts = device->progress.backlog != BACKLOG_NONE;
}

/* Tells the peers on this machine how far we have got, so that they know slow from deaf. */
static void publish(struct device *device, const struct udp_intake *intake, uint64_t began)
{
	struct progress *progress = &device->progress;
	uint64_t read_until = progress->mark;

	progress->bytes_since_mark += intake->bytes + DATAGRAM_OVERHEAD * intake->packets;
	if (progress->has_debts || progress->backlog != BACKLOG_NONE)
		publish_debts(device);
	if (intake->drained || progress->bytes_since_mark > SOCKET_BYTES) {
		atomic_store_explicit(&device->slot->answered_until,
				      intake->drained ? began : read_until, memory_order_release);
		progress->mark = began;
		progress->bytes_since_mark = 0;
	}
	atomic_store_explicit(&device->slot->answering, false, memory_order_release);
}

/* The ACK goes on the board, so that it leaves even if the program dies at once. */
static bool hold_ack(struct device *device, uint64_t now)
{
	struct progress *progress = &device->progress;
	struct held_ack *held = &device->slot->held_ack;
	const struct route *route;

	/* The agent knows no captures or rules; and a program that sleeps will not reply. */
	if (!progress->has_new_request || batching_holds_any(&progress->batching) ||
	    device->capture || device->faults ||
	    (!current_call.verb && !progress->last_request_was_write))
		return false;
	route = engine_lone_ack(&device->engine, held->bytes);
	if (!route || !batching_hold_ack(&progress->batching, now))
		return false;
	held->source = route->source;
	held->destination = route->destination;
	atomic_store_explicit(&held->is_held, true, memory_order_release);
	udp_flush(device->link);
	return true;
}

static struct udp_intake exchange(struct device *device, uint64_t now, bool may_hold)
{
	struct udp_intake intake;

	atomic_store_explicit(&device->slot->answering, true, memory_order_release);
	device->progress.has_new_request = false;
	device->progress.doorbell =
		atomic_load_explicit(&device->slot->doorbell, memory_order_acquire);
	intake = udp_receive(device->link, deliver, device);
	device->progress.looked_at = intake.drained ? now : 0;
	if (may_hold && hold_ack(device, now))
		return intake;
	transmit(device, now);
	publish(device, &intake, now);
	return intake;
}

static void drain(struct device *device)
{
	struct udp_intake intake = { 0 };

	for (size_t bytes = 0; !intake.drained && bytes < SOCKET_BYTES;
	     bytes += intake.bytes + DATAGRAM_OVERHEAD * intake.packets)
		intake = exchange(device, read_clock(device), false);
}

/* Whether a round would very likely find nothing to do, as can be told without a system call. */
static bool is_quiet(const struct device *device, uint64_t now)
{
	const struct progress *progress = &device->progress;

	return now - progress->looked_at < LOOK_INTERVAL &&
	       now - device->neighbours.last_remote_at > REMOTE_SPELL &&
	       atomic_load_explicit(&device->slot->doorbell, memory_order_relaxed) ==
		       progress->doorbell &&
	       !(progress->doorbell & 1) && progress->backlog == BACKLOG_NONE &&
	       !batching_holds_any(&progress->batching);
}

/* One round of all that is due. Returns the number of packets that came. */
static unsigned int step(struct device *device, uint64_t now)
{
	if (engine_deadline(&device->engine) <= now) {
		/* The answer that a timer waits for may be in our own socket. */
		drain(device);
		engine_expire(&device->engine, now);
		now = read_clock(device);
	}
	if (device->explainer.next_watch <= now)
		hangs_look_at_cqs(device, now);
	return exchange(device, now, true).packets;
}

void progress_transmit(struct device *device)
{
	uint64_t now = read_clock(device);

	transmit(device, now);
	plan(device, now);
}

void progress_posted(struct device *device, const struct qp *qp)
{
	struct progress *progress = &device->progress;
	const struct send_queue *queue = &qp->sq;
	uint64_t now = read_clock(device);
	uint64_t waiting = queue->next_psn - qp->requester.send_psn;
	/* Only behind requests that are still under way, and while the thread looks in often. */
	bool may_wait =
		progress->stands_by && queue->sending != queue->completed &&
		waiting < FULL_SEND_PACKETS &&
		waiting * min_u64(send_queue_at(queue, queue->posted - 1)->length, qp->mtu) <
			FULL_SEND_BYTES;

	if (device->strict && strict_reads_late(device)) {
		/* The next poll of an empty CQ sends it, or else the thread. */
		progress->looked_at = 0;
		wake_by(progress, now + LATE_READ);
		return;
	}
	if (batching_defer_post(&progress->batching, may_wait, now))
		return;
	transmit(device, now);
	plan(device, now);
}

void progress_drain(struct device *device)
{
	drain(device);
	plan(device, device->neighbours.now);
}

bool progress_poll(struct device *device)
{
	struct progress *progress = &device->progress;
	uint64_t now = read_clock(device);
	bool was_idle = is_quiet(device, now) || (!step(device, now) && progress->pauses);

	atomic_store_explicit(&progress->polls, progress->polls + 1, memory_order_relaxed);
	if (!progress->stands_by && ++progress->streak >= POLLS_BEFORE_STANDBY) {
		set_standby(device, true);
		wake_by(progress, now + STANDBY_TICK_MS * MILLISECOND);
	}
	plan(device, now);
	if (!was_idle || now - progress->polled_at > SPIN_BEFORE_YIELD)
		progress->idle_since = now;
	progress->polled_at = now;
	return now - progress->idle_since >= SPIN_BEFORE_YIELD;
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
	now = read_clock(device);
	if (progress->timer_due <= now)
		progress->timer_due = NEVER;
	if (batching_holds_any(&progress->batching))
		transmit(device, now);
	plan(device, now);
}

/* Works until there is no more to do, or the program has taken over. */
static void serve(struct device *device)
{
	struct progress *progress = &device->progress;
	uint64_t now = read_clock(device);
	uint64_t linger_until = 0;

	while (!progress->is_stopping && !progress->stands_by) {
		if (!(now < linger_until && is_quiet(device, now)) && step(device, now) > 1 &&
		    !progress->batching.holds_ack)
			linger_until = now + LINGER;
		if (progress->backlog != BACKLOG_READY && now >= linger_until)
			break;
		device_unlock(device);
		device_lock_politely(device);
		now = read_clock(device);
	}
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

	/* The program has closed our descriptors, so the device is lost. */
	if (count < 0 && errno != EINTR)
		return BIT(SOURCE_LOST);
	for (long i = 0; i < count; i++)
		sources |= BIT(events[i].data.u32);
	return sources;
}

static void *run(void *argument)
{
	struct device *device = argument;
	struct progress *progress = &device->progress;
	unsigned int polls_seen = 0;
	bool goes_on = true;

	prefer_quick_wakeups();
	while (goes_on) {
		unsigned int sources = await(progress);
		unsigned int polls = progress->polls;
		bool program_polls = polls != polls_seen;

		polls_seen = polls;
		if (progress->stands_by && program_polls && sources < BIT(SOURCE_AGENT))
			continue;
		device_lock(device);
		if (sources & BIT(SOURCE_OTHER_AGENT))
			neighbours_sweep(&device->neighbours);
		if (sources & BIT(SOURCE_LOST) ||
		    (sources & BIT(SOURCE_AGENT) && !orders_serve(device)))
			device_fail(device);
		if (!program_polls)
			progress_hand_back(device);
		serve(device);
		goes_on = !progress->is_stopping && device->state == DEVICE_WORKING;
		device_unlock(device);
	}
	return NULL;
}

/* The thread takes none of the program's signals, but must take its own faults. */
static int start_thread(struct device *device)
{
	sigset_t blocked, before;
	int error;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	error = pthread_create(&device->progress.thread, NULL, run, device);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!error)
		pthread_setname_np(device->progress.thread, "uroce");
	return -error;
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
	return error ? error : start_thread(device);
}

void progress_stop(struct device *device)
{
	struct progress *progress = &device->progress;

	if (progress->is_stopping)
		return;
	device_lock(device);
	progress->is_stopping = true;
	progress_hand_back(device);
	progress->timer_due = NEVER;
	wake_by(progress, read_clock(device));
	device_unlock(device);
	pthread_join(progress->thread, NULL);
}

void progress_close(struct device *device)
{
	struct progress *progress = &device->progress;

	if (progress->epoll_fd >= 0)
		close(progress->epoll_fd);
	if (progress->timer_fd >= 0)
		close(progress->timer_fd);
	progress->epoll_fd = progress->timer_fd = -1;
}

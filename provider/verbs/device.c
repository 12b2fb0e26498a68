#include "provider/verbs/device.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "provider/ipc/message.h"
#include "provider/memory/checkers.h"
#include "provider/memory/guarded.h"
#include "provider/os/guest.h"
#include "provider/os/output.h"
#include "provider/verbs/explain/old_pages.h"
#include "provider/verbs/inspect/orders.h"
#include "provider/verbs/multicast.h"
#include "provider/verbs/strict/findings.h"
#include "transport/base/keyed.h"

enum {
	POLITE_TRIES = 20
};

_Static_assert(sizeof(struct counters) <= sizeof(((struct board_slot *)0)->counters),
	       "the counters must fit on the board");
_Static_assert(MAX_QP < QPS_PER_SLOT, "a slot must have a number for every QP");

static struct {
	pthread_mutex_t lock; /* taken before any device's */
	struct list devices;  /* at most one works */
	struct io *io;
	bool handles_fork;
} process = { PTHREAD_MUTEX_INITIALIZER, { &process.devices, &process.devices } };

static void note_holder(struct device *device, int holder_errno)
{
	device->holder_errno = holder_errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &device->holder_cancel_state);
}

void device_lock(struct device *device)
{
	if (pthread_mutex_trylock(&device->lock)) {
		device->waiters++;
		pthread_mutex_lock(&device->lock);
		device->waiters--;
	}
	note_holder(device, errno);
}

void device_lock_politely(struct device *device)
{
	for (int tries = 0; tries < POLITE_TRIES; tries++) {
		if (!device->waiters && !pthread_mutex_trylock(&device->lock)) {
			note_holder(device, errno);
			return;
		}
		sched_yield();
	}
	device_lock(device);
}

void device_unlock(struct device *device)
{
	int cancel_state = device->holder_cancel_state;

	guard_leave();
	errno = device->holder_errno;
	pthread_mutex_unlock(&device->lock);
	if (findings_unprinted && !progress_is_this_thread())
		findings_print();
	pthread_setcancelstate(cancel_state, NULL);
}

void device_disconnect(struct device *device)
{
	if (device->slot == &device->own_slot)
		return;
	memcpy(device->own_slot.counters, device->slot->counters, sizeof(device->slot->counters));
	device->slot = &device->own_slot;
	device->observer.counters = device_counters(device);
	progress_close(device);
	multicast_close_sockets(device);
	neighbours_close(&device->neighbours);
	for (unsigned int i = 0; i < device->settings.address_count; i++) {
		if (device->link)
			udp_detach(device->link, device->grant.sockets[i]);
		descriptor_close(device->grant.sockets[i]);
	}
	agent_leave(&device->session);
}

void device_fail(struct device *device, const char *why, const char *cure)
{
	struct line line = { 0 };

	line_add(&line, "%s, so " DEVICE_NAME " has failed in pid %d. %s", why, getpid(), cure);
	explain(device, CAUSE_DEVICE_FAILED, &line);
	device->state = DEVICE_FAILED;
	device_disconnect(device);
	device->engine.config.signals->async(&device->engine, IBV_EVENT_DEVICE_FATAL, NULL);
	engine_fail(&device->engine);
}

/* The ring belongs to no device, and can simply take another number. */
static void move_ring(void)
{
	int old = process.io->fd;

	list_for_each(node, &process.devices)
		pthread_mutex_lock(&container_of(node, struct device, link_to_others)->lock);
	process.io->renumber(process.io, descriptor_adopt(fcntl(old, F_DUPFD_CLOEXEC, 0)));
	descriptor_close(old);
	list_for_each(node, &process.devices)
		pthread_mutex_unlock(&container_of(node, struct device, link_to_others)->lock);
}

static void fail_for_descriptor(struct device *device, int fd)
{
	char why[80];

	if (device->state == DEVICE_INHERITED)
		return;
	snprintf(why, sizeof(why), "the program has put a file over uroce's descriptor %d", fd);
	progress_stop(device);
	device_lock(device);
	if (device->state == DEVICE_WORKING)
		device_fail(device, why,
			    "Give dup2 a number that is free, or open the device later.");
	device_disconnect(device);
	device_unlock(device);
}

static void evict(int fd)
{
	pthread_mutex_lock(&process.lock);
	if (process.io && process.io->renumber && process.io->fd == fd)
		move_ring();
	else
		list_for_each(node, &process.devices)
			fail_for_descriptor(container_of(node, struct device, link_to_others), fd);
	pthread_mutex_unlock(&process.lock);
}

struct guest guest = { &uroce_guest_services, evict };

static void close_io(void)
{
	if (process.io->renumber) {
		descriptor_close(process.io->fd);
		process.io->renumber(process.io, -1);
	}
	process.io->close(process.io);
	process.io = NULL;
}

static void before_fork(void)
{
	pthread_mutex_lock(&process.lock);
	list_for_each(node, &process.devices) {
		device_lock(container_of(node, struct device, link_to_others));
		strict_before_fork(container_of(node, struct device, link_to_others));
	}
}

/* Backwards, since only the first lock taken knows whether the thread could be cancelled. */
static void after_fork(void)
{
	for (struct list *node = process.devices.prev; node != &process.devices; node = node->prev)
		device_unlock(container_of(node, struct device, link_to_others));
	pthread_mutex_unlock(&process.lock);
}

static void after_fork_in_child(void)
{
	list_for_each(node, &process.devices) {
		struct device *device = container_of(node, struct device, link_to_others);

		device->state = DEVICE_INHERITED;
		device->waiters = 0;
		device_disconnect(device);
	}
	if (process.io)
		close_io();
	findings_forget();
	after_fork();
}

/* Data can be seen in memory a moment before its ACK leaves, so let the thread finish. */
static void finish_answering(void)
{
	struct timespec limit;

	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec++;
	if (pthread_mutex_trylock(&process.lock))
		return;
	list_for_each(node, &process.devices) {
		struct device *device = container_of(node, struct device, link_to_others);
		bool is_idle;

		/* With a limit, as exit may be called from a signal that interrupted a verb. */
		device->waiters++;
		is_idle = !pthread_mutex_timedlock(&device->lock, &limit);
		if (is_idle) {
			progress_transmit(device);
			if (device->faults)
				faults_leave(device);
			explain_repeats(device);
			strict_finish(device, NULL);
			pthread_mutex_unlock(&device->lock);
		}
		device->waiters--;
		/* valgrind takes a running thread's storage for a leak. */
		if (is_idle && device->state != DEVICE_INHERITED && runs_under_valgrind())
			progress_stop(device);
	}
	pthread_mutex_unlock(&process.lock);
}

__attribute__((destructor)) static void leave_process(void)
{
	finish_answering();
	if (findings_unprinted)
		findings_print();
	output_flush();
}

static int open_io(enum io_choice choice, struct complaint *complaint)
{
	int error;

	if (process.io)
		return 0;
	/* valgrind hangs on io_uring. */
	if (choice == IO_SOCKETS || (choice == IO_AUTO && runs_under_valgrind()))
		error = -ENOSYS;
	else
		error = io_open_uring(&process.io);
	if (error && choice == IO_URING)
		return complain(complaint, error,
				"io_uring is not available (%s); use --io sockets",
				strerror(-error));
	if (error)
		process.io = io_open_sockets();
	else
		process.io->renumber(process.io, descriptor_adopt(process.io->fd));
	return 0;
}

static int append_to_capture(int fd, const void *bytes, size_t length)
{
	ssize_t written = descriptor_is_ours(fd) ? output_write(fd, bytes, length) : -EBADF;

	if (written == (ssize_t)length)
		return 0;
	output_say("the capture ends here: %s", strerror(written < 0 ? (int)-written : ENOSPC));
	return -1;
}

static int open_capture(const char *path, struct capture **capture)
{
	static const struct capture_access file = { append_to_capture, descriptor_close };
	int fd = descriptor_adopt(open(path, O_WRONLY | O_APPEND | O_CLOEXEC));

	return fd < 0 ? fd : capture_open_with(fd, &file, capture);
}

static void notice(struct observer *observer, const struct event *event)
{
	struct device *device = container_of(observer, struct device, observer);

	counters_notice(device_counters(device), event);
	if (device->tracer.is_on)
		trace_event(device, event);
	if (BIT(event->kind) & TROUBLE_EVENTS)
		explain_event(device, event);
	if (event->kind == EVENT_GIVEN_UP_PAGES)
		explain_old_pages(device, event);
	if (device->strict)
		strict_notice(device, event);
}

static void watch_agent(struct neighbours *neighbours, int fd)
{
	progress_watch_agent(container_of(neighbours, struct device, neighbours), fd);
}

static int open_link(struct device *device)
{
	const struct settings *settings = &device->settings;
	int error = 0;

	device->link = udp_create(&(struct udp_config){ .port = settings->port,
							.ifindex = settings->ifindex,
							.mtu = settings->mtu,
							.steering_shift = SLOT_SHIFT,
							.avoids_gso = settings->no_gso,
							.io = process.io,
							.observer = &device->observer,
							.gate = &device->neighbours.gate,
							.capture = device->capture });
	if (!device->link)
		return -ENOMEM;
	for (unsigned int i = 0; !error && i < settings->address_count; i++)
		error = udp_attach(device->link, &settings->addresses[i], device->grant.sockets[i]);
	if (device->capture)
		device->slot->capture = capture_identity(device->capture);
	return error;
}

/* Under --seed, processes differ by their address and by how many came before them. */
static uint64_t key_secret(const struct device *device)
{
	uint64_t users = 0;

	for (unsigned int slot = 0; device->settings.has_seed && slot < MAX_SLOTS; slot++)
		users += device->session.board->slots[slot].pid != 0;
	return keyed_draw(settings_secret(&device->settings),
			  users << 32 | device->settings.addresses[0].s6_addr32[3]);
}

static void start_engine(struct device *device, const struct engine_signals *signals)
{
	struct engine_config config = {
		.network = device->faults ? faults_network(device) : udp_network(device->link),
		.memory = guarded_memory(),
		.observer = &device->observer,
		.signals = signals,
		.mtu = device->settings.mtu,
		.first_qpn = device->grant.slot << SLOT_SHIFT,
		.qpn_count = QPS_PER_SLOT,
		.qpn_cursor = device->slot->next_qp,
		.key_secret = key_secret(device),
	};

	for (unsigned int index = 0; index < MAX_GIDS; index++) {
		int address = settings_address_of_gid(&device->settings, index);

		if (address >= 0)
			config.gids[index] = device->settings.addresses[address];
	}
	engine_init(&device->engine, &config);
}

static int bring_up(struct device *device, const struct engine_signals *signals,
		    struct complaint *complaint)
{
	struct settings *settings = &device->settings;
	int error = settings_from_environment(settings);

	if (error)
		return complain(complaint, -ENODEV,
				"the UROCE_ variables are missing or damaged; use `uroce run`");
	if (!guard_start())
		return complain(complaint, -ENODEV,
				"the preload is not in this process; use `uroce run`");
	error = open_io(settings->io, complaint);
	if (error)
		return error;
	error = settings->pcap[0] ? open_capture(settings->pcap, &device->capture) : 0;
	if (error)
		return complain(complaint, error, "cannot append to %s: %s", settings->pcap,
				strerror(-error));
	error = agent_join(settings, &device->session, &device->grant, complaint);
	if (error)
		return error;
	device->slot = &device->session.board->slots[device->grant.slot];
	device->observer.counters = device_counters(device);
	neighbours_init(&device->neighbours, settings, &device->session, &device->grant,
			watch_agent);
	error = open_link(device);
	if (!error)
		error = faults_attach(device);
	if (!error) {
		start_engine(device, signals);
		error = strict_open(device);
	}
	if (!error) {
		/* Last of those who choose the observer's events, since it can be undone. */
		error = orders_start(device, complaint);
		if (error)
			return error;
		error = progress_start(device);
	}
	return error ? complain(complaint, error, "cannot start " DEVICE_NAME ": %s",
				strerror(-error))
		     : 0;
}

static void destroy(struct device *device)
{
	faults_detach(device);
	explain_repeats(device);
	device_disconnect(device);
	trace_stop(device);
	engine_release(&device->engine);
	strict_close(device);
	if (device->link)
		udp_destroy(device->link);
	if (device->capture)
		capture_close(device->capture);
	free(device);
}

static int create(const struct engine_signals *signals, struct device **created)
{
	struct device *device = aligned_alloc(_Alignof(struct device), sizeof(*device));
	struct complaint complaint;
	int error;

	if (!device)
		return -ENOMEM;
	memset(device, 0, sizeof(*device));
	pthread_mutex_init(&device->lock, NULL);
	list_init(&device->contexts);
	list_init(&device->group_sockets);
	list_init(&device->xrc_domains);
	list_init(&device->suspect_cqs);
	list_init(&device->registrations);
	device->explainer.next_watch = NEVER;
	device->observer = (struct observer){ TROUBLE_EVENTS | BIT(EVENT_GIVEN_UP_PAGES), notice };
	device->slot = &device->own_slot;
	device->progress.epoll_fd = device->progress.timer_fd = -1;
	error = bring_up(device, signals, &complaint);
	if (error) {
		output_say("%s", complaint.text);
		destroy(device);
		return error;
	}
	list_append(&process.devices, &device->link_to_others);
	*created = device;
	return 0;
}

static struct device *find_working(void)
{
	list_for_each(node, &process.devices) {
		struct device *device = container_of(node, struct device, link_to_others);
		bool works;

		device_lock(device);
		works = device->state == DEVICE_WORKING;
		device_unlock(device);
		if (works)
			return device;
	}
	return NULL;
}

int device_get(const struct engine_signals *signals, struct device **device)
{
	int error = 0;

	pthread_mutex_lock(&process.lock);
	if (!process.handles_fork)
		process.handles_fork =
			!pthread_atfork(before_fork, after_fork, after_fork_in_child);
	*device = find_working();
	if (!*device)
		error = create(signals, device);
	if (!error)
		(*device)->users++;
	pthread_mutex_unlock(&process.lock);
	return error;
}

void device_put(struct device *device)
{
	pthread_mutex_lock(&process.lock);
	if (!--device->users) {
		bool is_unused = device->state == DEVICE_INHERITED || progress_stop(device);

		list_remove(&device->link_to_others);
		/* Peers leave it to us to record what they sent here. */
		if (device->capture && device->state == DEVICE_WORKING)
			progress_drain(device);
		if (is_unused)
			destroy(device);
	}
	pthread_mutex_unlock(&process.lock);
}

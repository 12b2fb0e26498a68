#include "provider/preload/lookout.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "provider/ipc/message.h"
#include "provider/os/clock.h"
#include "provider/os/own_thread.h"
#include "provider/os/thread_call.h"
#include "provider/preload/explanations.h"

#define MAX_WATCHES 64
#define DESTROY_SECONDS 2
#define WAIT_SECONDS 3
/* librdmacm's private id, which holds the condition that it waits on, is smaller than this. */
#define ID_BYTES 1024

struct watch {
	uint64_t until; /* or 0 if it is free */
	struct channel channel;
	pid_t thread; /* that destroys an id or waits for an event; or 0 for a channel */
	void (*look_at_wait)(const struct channel *channel);
	uint64_t uid;
	uint32_t events;
};

static struct {
	pthread_mutex_t lock;
	bool is_running;
	bool has_thread; /* which may have ended */
	pthread_t thread;
	sem_t exiting;
	struct watch watches[MAX_WATCHES];
} lookout = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void look_at_channel(const struct channel *channel)
{
	struct cm_result result;

	while (!channel_call(channel, TOKEN_LEFT, &(struct cm_call){ .command = CM_COMMAND_STALL },
			     &result) &&
	       result.explanation.what.text[0])
		explanation_print(&result.explanation);
}

/* Acknowledgements never leave librdmacm, but /proc shows the futex that a thread sleeps on. */
static bool sleeps_on_id(const struct watch *watch)
{
	struct thread_call call;

	return !thread_call_read(watch->thread, &call) && call.number == SYS_futex &&
	       call.first - watch->uid < ID_BYTES;
}

static void look_at_destroy(const struct watch *watch)
{
	struct cm_explanation explanation = { 0 };

	if (!sleeps_on_id(watch))
		return;
	complain(&explanation.what, 0,
		 "rdma_destroy_id is waiting: %u event%s taken for the id, and not all "
		 "acknowledged. Call rdma_ack_cm_event for each, before destroying it.",
		 watch->events, watch->events == 1 ? " was" : "s were");
	explanation_print(&explanation);
}

/* Returns whether any watch is left. */
static bool look_around(void)
{
	struct watch watches[MAX_WATCHES];
	uint64_t now = clock_now();
	bool goes_on = false;

	pthread_mutex_lock(&lookout.lock);
	memcpy(watches, lookout.watches, sizeof(watches));
	for (struct watch *watch = lookout.watches; watch < lookout.watches + MAX_WATCHES; watch++)
		if (watch->until > now)
			goes_on = true;
		else
			watch->until = 0;
	lookout.is_running = goes_on;
	pthread_mutex_unlock(&lookout.lock);

	for (const struct watch *watch = watches; watch < watches + MAX_WATCHES; watch++)
		if (watch->until && !watch->thread)
			look_at_channel(&watch->channel);
		else if (watch->until && watch->until <= now && watch->look_at_wait)
			watch->look_at_wait(&watch->channel);
		else if (watch->until && watch->until <= now)
			look_at_destroy(watch);
	return goes_on;
}

static struct timespec in_a_second(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	time.tv_sec++;
	return time;
}

static void *keep_watch(void *unused)
{
	struct timespec next;

	do
		next = in_a_second();
	while (sem_timedwait(&lookout.exiting, &next) && look_around());
	return own_thread_end();
}

/* valgrind would report a thread that outlives main as the program's leak. */
__attribute__((destructor)) static void end_thread(void)
{
	struct timespec limit = in_a_second();
	bool has_thread;

	if (pthread_mutex_timedlock(&lookout.lock, &limit))
		return;
	has_thread = lookout.has_thread;
	lookout.has_thread = false;
	lookout.is_running = true; /* so that none starts */
	pthread_mutex_unlock(&lookout.lock);
	if (has_thread && !sem_post(&lookout.exiting))
		pthread_timedjoin_np(lookout.thread, NULL, &limit);
}

static bool start_thread(void)
{
	if (lookout.has_thread)
		pthread_detach(lookout.thread);
	lookout.has_thread = !own_thread_start(&lookout.thread, "uroce-lookout", keep_watch, NULL);
	return lookout.has_thread;
}

static void enter_child(void)
{
	memset(&lookout, 0, sizeof(lookout));
	pthread_mutex_init(&lookout.lock, NULL);
	sem_init(&lookout.exiting, 0, 0);
}

static void prepare(void)
{
	sem_init(&lookout.exiting, 0, 0);
	pthread_atfork(NULL, NULL, enter_child);
}

/* It takes the place of the same thread's or channel's, or else of the one that ends first. */
static void add(const struct watch *new)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct watch *place = lookout.watches;

	if (channel_settings()->quiet)
		return;
	pthread_once(&once, prepare);
	pthread_mutex_lock(&lookout.lock);
	for (struct watch *watch = place; watch < lookout.watches + MAX_WATCHES; watch++) {
		if (watch->thread == new->thread && watch->channel.entry == new->channel.entry) {
			place = watch;
			break;
		}
		if (watch->until < place->until)
			place = watch;
	}
	*place = *new;
	if (!lookout.is_running)
		lookout.is_running = start_thread();
	pthread_mutex_unlock(&lookout.lock);
}

void lookout_watch_channel(const struct channel *channel)
{
	add(&(struct watch){ .until = clock_now() + CM_STALL_SECONDS * SECOND,
			     .channel = *channel });
}

void lookout_watch_destroy(uint64_t uid, uint32_t events)
{
	add(&(struct watch){ .until = clock_now() + DESTROY_SECONDS * SECOND,
			     .thread = gettid(),
			     .uid = uid,
			     .events = events });
}

void lookout_watch_wait(const struct channel *channel, void (*look)(const struct channel *channel))
{
	add(&(struct watch){ .until = clock_now() + WAIT_SECONDS * SECOND,
			     .channel = *channel,
			     .thread = gettid(),
			     .look_at_wait = look });
}

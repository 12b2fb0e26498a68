/*
 * glibc counts threads, and the one that takes the count to zero calls exit(0). POSIX has no way to
 * leave a thread out, so ours are taken off that count, which glibc exports for debuggers.
 */
#include "provider/os/own_thread.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>

static atomic_uint *thread_count;

/* Early, since dlsym() takes the loader's lock and a thread may be started under the device's. */
__attribute__((constructor)) static void find_count(void)
{
	thread_count = dlsym(RTLD_DEFAULT, "__nptl_nthreads");
	if (!thread_count)
		dlerror(); /* is not the program's */
}

/* At zero exit() is under way, and the count must never get there a second time. */
static void count_one_more(atomic_uint *count)
{
	unsigned int seen = *count;

	while (!atomic_compare_exchange_weak(count, &seen, seen ? seen + 1 : 2))
		;
}

static void *end_at_once(void *unused)
{
	return NULL;
}

static int start_uncounted(pthread_t *thread, void *(*run)(void *), void *argument)
{
	unsigned int surplus;
	pthread_t last;
	int error;

	if (!thread_count)
		find_count();
	if (!thread_count)
		return pthread_create(thread, NULL, run, argument);
	count_one_more(thread_count);
	error = pthread_create(thread, NULL, run, argument);
	surplus = error ? 1 : 2;
	/* The program's last thread ended meanwhile. We may hold locks, so another calls exit(). */
	if (atomic_fetch_sub(thread_count, surplus) == surplus)
		pthread_create(&last, NULL, end_at_once, NULL);
	return error;
}

int own_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	sigset_t blocked, before;
	int error;

	/* It must take its own faults. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	error = start_uncounted(thread, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!error)
		pthread_setname_np(*thread, name);
	return -error;
}

void *own_thread_end(void)
{
	if (thread_count)
		count_one_more(thread_count);
	return NULL;
}

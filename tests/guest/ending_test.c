/* A process ends with the program's last thread, as if uroce had none. */
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/verbs/fixture/child.h"

static int parent;
static pthread_t main_thread;
static struct endpoint *endpoint;

static void say_goodbye(void)
{
	tell(parent, "b", 1);
}

static void *outlive_main(void *unused)
{
	pthread_join(main_thread, NULL);
	send_to_peer(endpoint);
	tell(parent, "w", 1);
	return NULL;
}

static const struct ending {
	const char *name;
	bool has_worker, uses_cm, closes_at_exit;
} endings[] = { { "main_is_last" },
		{ "worker_is_last", .has_worker = true },
		{ "with_rdma_cm", .uses_cm = true },
		{ "closing_at_exit", .closes_at_exit = true } };

static void end_main_thread(int line, const void *argument)
{
	const struct ending *ending = argument;
	pthread_t worker;

	parent = line;
	main_thread = pthread_self();
	atexit(say_goodbye);
	if (ending->closes_at_exit)
		atexit(destroy_all);
	if (ending->uses_cm)
		CHECK(rdma_get_devices(NULL) && rdma_create_event_channel());
	endpoint = pair_open(&rc_shape);
	if (ending->has_worker)
		CHECK(!pthread_create(&worker, NULL, outlive_main, NULL));
	pthread_exit(NULL);
}

static char next_word(int line)
{
	char word = 0;

	CHECK(is_readable(line, PATIENCE));
	CHECK(read(line, &word, 1) >= 0);
	return word;
}

CASES(the_last_thread_ends_the_process, endings)
{
	struct child child = child_start(end_main_thread, row);

	if (row->has_worker)
		CHECK_EQUAL(next_word(child.line), 'w');
	CHECK_EQUAL(next_word(child.line), 'b');
	CHECK_EQUAL(next_word(child.line), 0);
	CHECK_EQUAL(child_wait(child), 0);
}

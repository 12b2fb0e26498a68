/* The link and its thread are guests in the program's process, and leave it as they found it. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "tests/verbs/fixture/child.h"

/* Returns a bit for each one taken, but for the device node, which libibverbs opens. */
static unsigned int open_without_standard_descriptors(void)
{
	int saved[STDERR_FILENO + 1];
	unsigned int taken = 0;

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		close(fd);
	send_to_peer(pair_open(&rc_shape));
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (fd != nic()->context->cmd_fd && fcntl(fd, F_GETFD) >= 0)
			taken |= BIT(fd);
		dup2(saved[fd], fd);
	}
	return taken;
}

static void be_daemon(int line, const void *unused)
{
	unsigned int taken = open_without_standard_descriptors();

	tell(line, &taken, sizeof(taken));
}

/* Or what the program prints would become events, or part of the capture. */
CASE(closed_standard_descriptors_stay_closed)
{
	struct child child = child_start(be_daemon, NULL);
	unsigned int taken;

	hear(child.line, &taken, sizeof(taken));
	CHECK_EQUAL(child_wait(child), 0);
	CHECK_EQUAL(taken, 0);
}

static void do_nothing(int line, const void *unused)
{
}

static void fork_with_two_devices(int line, const void *unused)
{
	int state;

	/* One is inherited, and this is the other. */
	nic();
	CHECK_EQUAL(child_wait(child_start(do_nothing, NULL)), 0);
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
	CHECK_EQUAL(state, PTHREAD_CANCEL_ENABLE);
}

CASE(fork_leaves_the_thread_cancellable)
{
	nic();
	CHECK_EQUAL(child_wait(child_start(fork_with_two_devices, NULL)), 0);
}

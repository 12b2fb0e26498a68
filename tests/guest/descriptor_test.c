/* Whatever a program does with descriptors that it never opened, its own files are left alone. */
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/verbs/fixture/child.h"

enum {
	FIRST = 100, /* above all that the test and rdma-core have opened */
	END = 1000,
};

static void by_closefrom(void)
{
	closefrom(FIRST);
}

static void by_close_range(void)
{
	CHECK(!close_range(FIRST, UINT_MAX, 0));
}

static void by_syscall(void)
{
	CHECK(!syscall(SYS_close_range, FIRST, UINT_MAX, 0));
}

static void by_loop(void)
{
	for (int fd = FIRST; fd < END; fd++)
		close(fd);
}

static const struct way {
	const char *name;
	void (*close_all)(void);
} ways[] = { { "closefrom", by_closefrom },
	     { "close_range", by_close_range },
	     { "syscall", by_syscall },
	     { "loop", by_loop } };

/* What the test was started with would be counted too. */
__attribute__((constructor)) static void close_inherited(void)
{
	closefrom(FIRST);
}

static unsigned int count_open(void)
{
	unsigned int count = 0;

	for (int fd = FIRST; fd < END; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

CASES(closing_everything_spares_the_device, ways)
{
	struct endpoint *endpoint = pair_open(&rc_shape);
	unsigned int hidden = count_open();

	CHECK(hidden);
	CHECK_EQUAL(dup2(STDOUT_FILENO, FIRST), FIRST);
	CHECK_EQUAL(dup2(STDOUT_FILENO, END - 1), END - 1);
	row->close_all();
	CHECK_EQUAL(count_open(), hidden);
	send_to_peer(endpoint);
}

static void expect_none_open(int line, const void *unused)
{
	CHECK_EQUAL(count_open(), 0);
}

CASE(a_forked_child_holds_nothing_of_the_device)
{
	send_to_peer(pair_open(&rc_shape));
	CHECK_EQUAL(child_wait(child_start(expect_none_open, NULL)), 0);
}

static void cover_all(int file)
{
	for (int fd = FIRST; fd < END; fd++)
		CHECK_EQUAL(dup2(file, fd), fd);
}

static void expect_all_covered(int line, const void *unused)
{
	for (int fd = FIRST; fd < END; fd++) {
		struct stat file;

		CHECK(!fstat(fd, &file) && S_ISREG(file.st_mode));
		CHECK_EQUAL(file.st_size, 0);
	}
}

static void cover_an_open_device(int line, const void *unused)
{
	struct shape shape = rc_shape;
	struct endpoint *endpoint;
	uint64_t id;

	shape.with_channel = true;
	endpoint = pair_open(&shape);
	send_to_peer(endpoint);
	id = receive_anything(endpoint);
	cover_all(memfd_create("data", 0));
	CHECK_EQUAL(next_event().event_type, IBV_EVENT_DEVICE_FATAL);
	EXPECT_RECEIVE(endpoint, id, IBV_WC_WR_FLUSH_ERR);
	CHECK(!ibv_req_notify_cq(endpoint->recv_cq, 0));
	EXPECT_RECEIVE(endpoint, receive_anything(endpoint), IBV_WC_WR_FLUSH_ERR);
	CHECK_EQUAL(child_wait(child_start(expect_all_covered, NULL)), 0);
	destroy_all();
	send_to_peer(pair_open(&rc_shape));
	expect_all_covered(line, NULL);
}

CASE(dup2_over_the_device_fails_it_and_keeps_the_file)
{
	CHECK_EQUAL(child_wait(child_start(cover_an_open_device, NULL)), 0);
}

static void cover_a_closed_device(int line, const void *unused)
{
	send_to_peer(pair_open(&rc_shape));
	destroy_all();
	cover_all(memfd_create("data", 0));
	CHECK_EQUAL(child_wait(child_start(expect_all_covered, NULL)), 0);
	send_to_peer(pair_open(&rc_shape));
	expect_all_covered(line, NULL);
}

CASE(dup2_over_what_a_closed_device_left_does_no_harm)
{
	CHECK_EQUAL(child_wait(child_start(cover_a_closed_device, NULL)), 0);
}

static void cover_a_channel(int line, const void *unused)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id;

	CHECK(channel);
	cover_all(memfd_create("data", 0));
	CHECK(!rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	CHECK(!rdma_destroy_id(id));
	rdma_destroy_event_channel(channel);
	expect_all_covered(line, NULL);
}

CASE(an_rdma_cm_channel_survives_dup2)
{
	CHECK_EQUAL(child_wait(child_start(cover_a_channel, NULL)), 0);
}

CASE(a_vfork_child_closes_only_its_own_copies)
{
	struct endpoint *endpoint = pair_open(&rc_shape);
	/* NOLINTBEGIN(clang-analyzer-*,bugprone-unsafe-functions,cert-*) */
	pid_t pid = vfork();

	if (!pid) {
		for (int fd = FIRST; fd < END; fd++)
			dup2(STDOUT_FILENO, fd);
		closefrom(FIRST);
		_exit((int)count_open());
	}
	/* NOLINTEND(clang-analyzer-*,bugprone-unsafe-functions,cert-*) */
	CHECK_EQUAL(child_wait((struct child){ pid, dup(STDOUT_FILENO) }), 0);
	send_to_peer(endpoint);
}

static bool is_idle(int fd)
{
	return !poll(&(struct pollfd){ fd, POLLIN | POLLOUT }, 1, 0);
}

CASE(idle_channels_are_neither_readable_nor_writable)
{
	struct ibv_context *context = nic()->context;
	unsigned int before = count_open();
	struct ibv_comp_channel *channel = make_channel(context);
	struct ibv_cq *cq;

	CHECK(is_idle(context->async_fd));
	CHECK(is_idle(channel->fd));
	cq = make_cq(context, 1, channel);
	CHECK(is_idle(channel->fd));
	CHECK_EQUAL(destroy(cq), 0);
	CHECK(is_idle(channel->fd));
	CHECK_EQUAL(destroy(channel), 0);
	CHECK_EQUAL(count_open(), before);
}

static void close_unseen(int line, const void *unused)
{
	long (*raw)(long, ...) = dlsym(dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD), "syscall");
	int file = memfd_create("data", 0);

	send_to_peer(pair_open(&rc_shape));
	CHECK(!raw(SYS_close_range, FIRST, UINT_MAX, 0));
	destroy_all();
	for (int fd = FIRST; fd < END; fd++)
		CHECK_EQUAL(fcntl(file, F_DUPFD, fd), fd);
	CHECK_EQUAL(child_wait(child_start(expect_all_covered, NULL)), 0);
	send_to_peer(pair_open(&rc_shape));
	expect_all_covered(line, NULL);
}

CASE(the_device_can_be_reopened_after_a_raw_close)
{
	CHECK_EQUAL(child_wait(child_start(close_unseen, NULL)), 0);
}

CASE(an_idle_rdma_cm_channel_is_not_writable)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	CHECK(channel && is_idle(channel->fd));
	rdma_destroy_event_channel(channel);
}

/* The two descriptors that programs wait on: a completion channel's, and the asynchronous one. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <unistd.h>

#include "tests/verbs/fixture/work.h"

/* What carries the events, for both kinds. */
struct source {
	const struct kind *kind;
	struct ibv_comp_channel *channel;
	int fd;
	void *subject; /* of the event taken last */
	/* Not locals: ASan trips over those of a frame that cancellation unwinds. */
	struct ibv_async_event event;
	struct ibv_cq *cq;
	void *cq_context;
};

struct kind {
	const char *name;
	bool has_channel;
	/* Causes one event, and returns the CQ or QP that it is about. */
	void *(*raise)(struct source *source);
	int (*get)(struct source *source);
	void (*acknowledge)(struct source *source);
	int (*destroy_subject)(void *subject);
};

static void *raise_completion(struct source *source)
{
	struct ibv_cq *cq = make_cq(nic()->context, 4, source->channel);
	struct shape shape = rc_shape;
	struct endpoint *from;

	shape.init.send_cq = cq;
	from = unequal_pair_open(&shape, &rc_shape);
	CHECK_EQUAL(ibv_req_notify_cq(cq, 0), 0);
	send_to_peer(from);
	CHECK_EQUAL(destroy(from->qp), 0);
	return cq;
}

static int get_completion(struct source *source)
{
	int result = ibv_get_cq_event(source->channel, &source->cq, &source->cq_context);

	source->subject = source->cq;
	return result;
}

static void acknowledge_completion(struct source *source)
{
	ibv_ack_cq_events(source->subject, 1);
}

static int destroy_cq(void *cq)
{
	return ibv_destroy_cq(cq);
}

static void *raise_async(struct source *source)
{
	struct endpoint *from = pair_open(&rc_shape);
	struct request request = request_for(from, IBV_WR_RDMA_WRITE, SMALL);

	aim(&request, from->remote.address, ~from->remote.rkey);
	PERFORM(from, request, IBV_WC_REM_ACCESS_ERR);
	return from->peer->qp;
}

static int get_async(struct source *source)
{
	int result = ibv_get_async_event(nic()->context, &source->event);

	source->subject = source->event.element.qp;
	return result;
}

static void acknowledge_async(struct source *source)
{
	ibv_ack_async_event(&source->event);
}

static int destroy_qp(void *qp)
{
	return ibv_destroy_qp(qp);
}

static const struct kind kinds[] = {
	{ "channel", true, raise_completion, get_completion, acknowledge_completion, destroy_cq },
	{ "async", false, raise_async, get_async, acknowledge_async, destroy_qp },
};

static struct source *source_open(const struct kind *kind)
{
	struct source *source = make_memory(sizeof(*source));

	source->kind = kind;
	source->channel = kind->has_channel ? make_channel(nic()->context) : NULL;
	source->fd = kind->has_channel ? source->channel->fd : nic()->context->async_fd;
	return source;
}

static void take(struct source *source, const void *subject)
{
	CHECK(is_readable(source->fd, PATIENCE));
	CHECK_EQUAL(source->kind->get(source), 0);
	source->kind->acknowledge(source);
	CHECK(source->subject == subject);
}

static pthread_t start_thread(void *(*body)(void *), struct source *source)
{
	pthread_t thread;

	CHECK_EQUAL(pthread_create(&thread, NULL, body, source), 0);
	return thread;
}

static void *join(pthread_t thread)
{
	struct timespec deadline = { .tv_sec = time(NULL) + (time_t)(PATIENCE / SECOND) };
	void *result;

	CHECK_EQUAL(pthread_timedjoin_np(thread, &result, &deadline), 0);
	return result;
}

static bool is_blocked(pthread_t thread)
{
	settle();
	return pthread_tryjoin_np(thread, NULL) == EBUSY;
}

static void *wait_for_event(void *argument)
{
	struct source *source = argument;

	return source->kind->get(source) ? NULL : source->subject;
}

CASES(get_blocks_until_there_is_an_event, kinds)
{
	struct source *source = source_open(row);
	pthread_t waiter = start_thread(wait_for_event, source);
	void *subject;

	CHECK(is_blocked(waiter));
	subject = row->raise(source);
	CHECK(join(waiter) == subject);
	row->acknowledge(source);
}

CASES(nonblocking_get_says_eagain, kinds)
{
	struct source *source = source_open(row);

	CHECK_EQUAL(fcntl(source->fd, F_SETFL, fcntl(source->fd, F_GETFL) | O_NONBLOCK), 0);
	for (int round = 0; round < 2; round++) {
		CHECK(!is_readable(source->fd, 0));
		CHECK_EQUAL(row->get(source), -1);
		CHECK_EQUAL(errno, EAGAIN);
		take(source, row->raise(source));
	}
}

CASES(each_event_wakes_edge_triggered_epoll, kinds)
{
	struct source *source = source_open(row);
	struct epoll_event ready = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	void *subjects[3];

	CHECK_EQUAL(epoll_ctl(epoll, EPOLL_CTL_ADD, source->fd, &ready), 0);
	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++) {
		CHECK_EQUAL(epoll_wait(epoll, &ready, 1, 0), 0);
		subjects[i] = row->raise(source);
		CHECK_EQUAL(epoll_wait(epoll, &ready, 1, PATIENCE / MILLISECOND), 1);
	}
	close(epoll);
	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		take(source, subjects[i]);
}

static void interrupt(int signal)
{
}

CASES(signal_interrupts_get, kinds)
{
	const struct itimerval often = { { 0, 2000 }, { 0, 2000 } }, never = { 0 };
	struct sigaction action = { .sa_handler = interrupt };
	struct source *source = source_open(row);
	int result, error;

	CHECK_EQUAL(sigaction(SIGALRM, &action, NULL), 0);
	CHECK_EQUAL(setitimer(ITIMER_REAL, &often, NULL), 0);
	result = row->get(source);
	error = errno;
	CHECK_EQUAL(setitimer(ITIMER_REAL, &never, NULL), 0);
	CHECK_EQUAL(result, -1);
	CHECK_EQUAL(error, EINTR);
	take(source, row->raise(source));
}

CASES(blocked_get_can_be_cancelled, kinds)
{
	struct source *source = source_open(row);
	pthread_t waiter = start_thread(wait_for_event, source);

	CHECK(is_blocked(waiter));
	CHECK_EQUAL(pthread_cancel(waiter), 0);
	CHECK(join(waiter) == PTHREAD_CANCELED);
	take(source, row->raise(source));
}

CASES(destroy_takes_back_unread_events, kinds)
{
	struct source *source = source_open(row);
	void *subjects[4];

	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		subjects[i] = row->raise(source);
	settle();
	CHECK_EQUAL(destroy(subjects[1]), 0);
	CHECK_EQUAL(destroy(subjects[3]), 0);
	take(source, subjects[0]);
	take(source, subjects[2]);
	CHECK(!is_readable(source->fd, 0));
}

static void *destroy_subject(void *argument)
{
	struct source *source = argument;

	return source->kind->destroy_subject(source->subject) ? NULL : source;
}

CASES(destroy_waits_for_the_acknowledgement, kinds)
{
	struct source *source = source_open(row);
	pthread_t destroyer;

	disown(row->raise(source));
	CHECK(is_readable(source->fd, PATIENCE));
	CHECK_EQUAL(row->get(source), 0);
	destroyer = start_thread(destroy_subject, source);
	/* The device must go on working meanwhile, or this would not return. */
	for (int i = 0; i < 20; i++)
		CHECK(is_blocked(destroyer));
	row->acknowledge(source);
	CHECK(join(destroyer) == source);
}

CASE(destroying_an_overrun_cq_takes_back_its_event)
{
	struct shape shape = rc_shape;
	struct endpoint *from;

	shape.cq_size = 1;
	from = pair_open(&shape);
	post_simple(from, IBV_WR_RDMA_WRITE, SMALL);
	post_simple(from, IBV_WR_RDMA_WRITE, SMALL);
	CHECK(is_readable(nic()->context->async_fd, PATIENCE));
	CHECK_EQUAL(destroy(from->qp), 0);
	CHECK_EQUAL(destroy(from->send_cq), 0);
	CHECK(!has_event());
}

#include "provider/ipc/message.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "provider/os/clock.h"

#define REPLY_PATIENCE_SECONDS 15

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(MAX_ADDRESSES * sizeof(int))];
};

void descriptors_close(struct descriptors *descriptors)
{
	for (unsigned int i = 0; i < descriptors->count; i++)
		if (descriptors->fds[i] >= 0)
			descriptor_close(descriptors->fds[i]);
	descriptors->count = 0;
}

static int adopt_all(struct descriptors *descriptors)
{
	int error = 0;

	for (unsigned int i = 0; i < descriptors->count; i++) {
		descriptors->fds[i] = descriptor_adopt(descriptors->fds[i]);
		if (descriptors->fds[i] < 0)
			error = descriptors->fds[i];
	}
	if (error)
		descriptors_close(descriptors);
	return error;
}

int message_pair(int fds[2])
{
	struct descriptors pair = { .count = 2 };
	int error;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair.fds))
		return -errno;
	error = adopt_all(&pair);
	memcpy(fds, pair.fds, 2 * sizeof(int));
	return error;
}

int message_send(int fd, const void *message, size_t length, const struct descriptors *descriptors)
{
	struct iovec data = { (void *)message, length };
	struct msghdr header = { .msg_iov = &data, .msg_iovlen = 1 };
	union control control;

	if (descriptors && descriptors->count) {
		size_t size = descriptors->count * sizeof(int);

		memset(&control, 0, sizeof(control));
		control.header.cmsg_len = CMSG_LEN(size);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), descriptors->fds, size);
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(size);
	}
	if (sendmsg(fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
		return 0;
	return errno == EPIPE ? -ECONNRESET : -errno;
}

ssize_t message_receive(int fd, void *message, size_t size, struct descriptors *descriptors)
{
	union control control;
	struct iovec data = { message, size };
	struct msghdr header = { .msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control) };
	ssize_t length = recvmsg(fd, &header, MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *rights;
	int error;

	descriptors->count = 0;
	if (length < 0)
		return -errno;
	rights = CMSG_FIRSTHDR(&header);
	if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
		descriptors->count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(descriptors->fds, CMSG_DATA(rights), descriptors->count * sizeof(int));
	}
	if (!length || header.msg_flags & MSG_CTRUNC) {
		descriptors_close(descriptors);
		return length ? -EMFILE : -ECONNRESET;
	}
	error = adopt_all(descriptors);
	return error ? error : length;
}

/* Counts quiet seconds, so that time spent stopped in a debugger is not held against the agent. */
static int await_readable(int fd)
{
	struct pollfd watch = { .fd = fd, .events = POLLIN };

	for (int second = 0; second < REPLY_PATIENCE_SECONDS; second++) {
		uint64_t end = clock_now() + SECOND;

		for (uint64_t now = clock_now(); now < end; now = clock_now()) {
			struct timespec left = { .tv_nsec = (long)min_u64(end - now, SECOND - 1) };
			int ready = ppoll(&watch, 1, &left, NULL);

			if (ready > 0)
				return 0;
			if (ready < 0 && errno != EINTR)
				return -errno;
		}
	}
	return -ETIMEDOUT;
}

int message_await_reply(int fd, struct reply *reply, struct descriptors *descriptors,
			unsigned int expected)
{
	int error = await_readable(fd);
	ssize_t length = error ? error : message_receive(fd, reply, sizeof(*reply), descriptors);

	if (length < 0) {
		reply->complaint.text[0] = '\0';
		return (int)length;
	}
	reply->complaint.text[sizeof(reply->complaint.text) - 1] = '\0';
	if (length != sizeof(*reply) || reply->error > 0 ||
	    (!reply->error && descriptors->count != expected))
		*reply = (struct reply){ .error = -EPROTO };
	if (reply->error)
		descriptors_close(descriptors);
	return reply->error;
}

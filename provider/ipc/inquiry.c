#include "provider/ipc/inquiry.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int inquiry_call(int fd, const void *request, size_t length, struct reply *reply,
		 struct descriptors *received, unsigned int expected)
{
	int error = message_send(fd, request, length, NULL);

	reply->complaint.text[0] = '\0';
	return error ? error : message_await_reply(fd, reply, received, expected);
}

int inquiry_greet(int fd)
{
	struct request request = { .type = REQUEST_HELLO,
				   .hello = { PROTOCOL_VERSION, ROLE_VISITOR, getpid() } };
	struct descriptors none;
	struct reply reply;

	return inquiry_call(fd, &request, sizeof(request), &reply, &none, 0);
}

int inquiry_new_file(void)
{
	return descriptor_adopt(memfd_create("uroce-answer", MFD_CLOEXEC));
}

int trace_file_open(const char *path)
{
	return descriptor_adopt(
		open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

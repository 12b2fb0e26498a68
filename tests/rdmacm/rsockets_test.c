/* A TCP program under librspreload.so, which stands in front of write() and socket() as well. */
#include <pthread.h>
#include <unistd.h>

#include "tests/rdmacm/fixture/cm.h"

static void *accept_one(void *fd)
{
	*(int *)fd = accept(*(int *)fd, NULL, NULL);
	return NULL;
}

CASE(a_tcp_stream_goes_over_rdma_cm)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	int client = socket(AF_INET, SOCK_STREAM, 0);
	int server = listener;
	char text[8] = "";
	pthread_t thread;

	CHECK_EQUAL(bind(listener, at(LOOPBACK, 7400), sizeof(struct sockaddr_in)), 0);
	CHECK_EQUAL(listen(listener, 1), 0);
	/* The port is rdma_cm's, and not the kernel's. */
	CHECK_ERRNO(rdma_bind_addr(make_id(NULL, RDMA_PS_TCP), at(LOOPBACK, 7400)), EADDRINUSE);
	CHECK_EQUAL(pthread_create(&thread, NULL, accept_one, &server), 0);
	CHECK_EQUAL(connect(client, at(LOOPBACK, 7400), sizeof(struct sockaddr_in)), 0);
	CHECK_EQUAL(pthread_join(thread, NULL), 0);
	CHECK_EQUAL(write(client, "hello", 5), 5);
	CHECK(read(server, text, 5) == 5 && !strcmp(text, "hello"));
	CHECK_EQUAL(close(client), 0);
	CHECK_EQUAL(read(server, text, 5), 0);
	CHECK(!close(server) && !close(listener));
}

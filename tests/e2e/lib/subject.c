/*
 * A correct program for debuggers and sanitizers to judge. It forks into a server and a client,
 * which meet through rdma_cm. The server sleeps in read() while its memory is written and read,
 * so the provider's thread does that work. Buffers come straight from malloc().
 *
 *   subject [race | leak | uninitialised]    with a bug, to show that the judge is awake
 */
#include <err.h>
#include <pthread.h>
#include <rdma/rdma_verbs.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

enum {
	SIZE = 20000,
	/* Programs often send a buffer of which they have set only a part. */
	USED = SIZE - 100,
};

struct side {
	int line; /* to the other side */
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	char *buffer;
};

struct target {
	uint64_t address, key;
};

static void tell(const struct side *side)
{
	CHECK(write(side->line, "", 1) == 1);
}

static void hear(const struct side *side)
{
	char byte;

	CHECK(read(side->line, &byte, 1) == 1);
}

static struct rdma_cm_id *make_endpoint(int flags)
{
	struct rdma_addrinfo hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attributes = { .cap = { 4, 4, 1, 1 }, .sq_sig_all = 1 };
	struct rdma_addrinfo *address;
	struct rdma_cm_id *id;

	CHECK(!rdma_getaddrinfo("127.0.0.1", "7471", &hints, &address));
	CHECK(!rdma_create_ep(&id, address, NULL, &attributes));
	rdma_freeaddrinfo(address);
	return id;
}

static void make_buffer(struct side *side)
{
	side->buffer = malloc(SIZE);
	side->mr = ibv_reg_mr(side->id->pd, side->buffer, SIZE,
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
				      IBV_ACCESS_REMOTE_READ);
	CHECK(side->mr);
}

static void free_buffer(struct side *side)
{
	CHECK(!ibv_dereg_mr(side->mr));
	free(side->buffer);
}

static void expect_filled(const struct side *side, char value)
{
	for (int i = 0; i < USED; i++)
		CHECK(side->buffer[i] == value);
}

static void complete(int (*await)(struct rdma_cm_id *, struct ibv_wc *), const struct side *side)
{
	struct ibv_wc completion;

	CHECK(await(side->id, &completion) == 1 && completion.status == IBV_WC_SUCCESS);
}

static void serve(struct side *side)
{
	struct rdma_cm_id *listener = make_endpoint(RAI_PASSIVE);
	struct target target;

	CHECK(!rdma_listen(listener, 1));
	tell(side);
	CHECK(!rdma_get_request(listener, &side->id));
	make_buffer(side);
	CHECK(!rdma_post_recv(side->id, NULL, side->buffer, SIZE, side->mr));
	CHECK(!rdma_accept(side->id, NULL));
	complete(rdma_get_recv_comp, side);
	expect_filled(side, 's');

	free_buffer(side);
	make_buffer(side);
	target = (struct target){ (uintptr_t)side->buffer, side->mr->rkey };
	CHECK(write(side->line, &target, sizeof(target)) == sizeof(target));
	hear(side);
	expect_filled(side, 'w');

	memset(side->buffer, 'r', USED);
	tell(side);
	hear(side);
	memset(side->buffer, 0, SIZE);
	rdma_destroy_ep(listener);
}

static void visit(struct side *side)
{
	uint8_t timeout = 10; /* all retries are spent in 34 ms */
	struct target target;

	hear(side);
	side->id = make_endpoint(0);
	make_buffer(side);
	CHECK(!rdma_set_option(side->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1));
	CHECK(!rdma_connect(side->id, NULL));
	memset(side->buffer, 's', USED);
	CHECK(!rdma_post_send(side->id, NULL, side->buffer, SIZE, side->mr, 0));
	complete(rdma_get_send_comp, side);

	CHECK(read(side->line, &target, sizeof(target)) == sizeof(target));
	memset(side->buffer, 'w', USED);
	CHECK(!rdma_post_write(side->id, NULL, side->buffer, SIZE, side->mr, 0, target.address,
			       (uint32_t)target.key));
	complete(rdma_get_send_comp, side);
	tell(side);

	free_buffer(side);
	make_buffer(side);
	hear(side);
	CHECK(!rdma_post_read(side->id, NULL, side->buffer, SIZE, side->mr, 0, target.address,
			      (uint32_t)target.key));
	complete(rdma_get_send_comp, side);
	expect_filled(side, 'r');
	tell(side);
}

static void *volatile shared;
static atomic_bool is_forgotten;

static void *forget(void *unused)
{
	shared = malloc(SIZE);
	shared = NULL;
	atomic_store_explicit(&is_forgotten, true, memory_order_relaxed);
	return NULL;
}

/* NOLINTBEGIN(clang-analyzer-*) */
static void commit(const char *bug)
{
	pthread_t thread;

	if (!strcmp(bug, "uninitialised")) {
		shared = malloc(1);
		if (*(char *)shared)
			puts("not zero");
		return;
	}
	CHECK(!pthread_create(&thread, NULL, forget, NULL));
	if (!strcmp(bug, "race")) {
		while (!atomic_load_explicit(&is_forgotten, memory_order_relaxed))
			sched_yield();
		shared = NULL;
	}
	pthread_join(thread, NULL);
}
/* NOLINTEND(clang-analyzer-*) */

int main(int argc, char **argv)
{
	struct side side;
	int lines[2];
	int status;
	pid_t client;

	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, lines));
	client = fork();
	CHECK(client >= 0);
	side.line = lines[!client];
	close(lines[!!client]);
	(client ? serve : visit)(&side);
	free_buffer(&side);
	rdma_destroy_ep(side.id);
	if (!client)
		exit(0);
	CHECK(waitpid(client, &status, 0) == client && !status);
	if (argc > 1)
		commit(argv[1]);
	puts("all data arrived");
	return 0;
}

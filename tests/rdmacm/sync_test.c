/* Synchronous ids, and rdma_getaddrinfo. */
#include <pthread.h>

#include "tests/rdmacm/fixture/cm.h"

static struct rdma_cm_id *make_endpoint(const char *host, const char *service, int flags)
{
	struct rdma_addrinfo hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attr = { .cap = { 4, 4, 1, 1, 64 }, .sq_sig_all = true };
	struct rdma_cm_id *id = NULL;
	struct rdma_addrinfo *info;
	int result;

	CHECK_EQUAL(rdma_getaddrinfo(host, service, &hints, &info), 0);
	result = rdma_create_ep(&id, info, NULL, &attr);
	rdma_freeaddrinfo(info);
	CHECK_EQUAL(result, 0);
	return id;
}

static int destroy_endpoint(void *id)
{
	rdma_destroy_ep(id);
	return 0;
}

static void *accept_one(void *listener)
{
	struct rdma_cm_id *id;

	return rdma_get_request(listener, &id) || rdma_accept(id, NULL) ? NULL : id;
}

static const struct {
	const char *name, *host;
} hosts[] = { { "number", LOOPBACK }, { "localhost", "localhost" } };

CASES(each_call_waits_for_its_event, hosts)
{
	struct rdma_cm_id *listener =
		own(make_endpoint(row->host, "7200", RAI_PASSIVE), destroy_endpoint);
	struct connection made;
	pthread_t thread;
	void *accepted;

	CHECK_EQUAL(rdma_listen(listener, 1), 0);
	made.client = own(make_endpoint(row->host, "7200", 0), destroy_endpoint);
	CHECK_EQUAL(pthread_create(&thread, NULL, accept_one, listener), 0);
	CHECK_EQUAL(rdma_connect(made.client, NULL), 0);
	CHECK_EQUAL(pthread_join(thread, &accepted), 0);
	made.server = own_id(accepted);
	CHECK(made.server->channel != listener->channel);
	exchange_texts(made);
	CHECK_EQUAL(destroy(made.server), 0);
	CHECK_EQUAL(rdma_disconnect(made.client), 0);
	CHECK_EQUAL(made.client->event->event, RDMA_CM_EVENT_DISCONNECTED);
}

CASE(a_rejection_is_an_errno)
{
	struct rdma_cm_id *client = own(make_endpoint(LOOPBACK, "7201", 0), destroy_endpoint);

	CHECK_ERRNO(rdma_connect(client, NULL), ECONNREFUSED);
	CHECK_EQUAL(client->event->status, REJECTED_NO_LISTENER);
}

CASE(an_id_can_become_synchronous)
{
	struct rdma_cm_id *id = make_id(make_events(), RDMA_PS_TCP);

	CHECK_EQUAL(rdma_migrate_id(id, NULL), 0);
	CHECK_EQUAL(rdma_resolve_addr(id, NULL, at(LOOPBACK, 7202), RESOLVE_MS), 0);
	CHECK_EQUAL(id->event->event, RDMA_CM_EVENT_ADDR_RESOLVED);
}

/* A --strict finding needs the loader's lock to name its place. Only its own thread may wait. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/rdmacm/fixture/cm.h"

/* For how long strict mode waits for another thread that is printing. */
#define PRINTING_PATIENCE (3 * SECOND)

static struct endpoint *culprit;
static struct ibv_cq *other_cq;
static pthread_t culprits_thread;
static atomic_int culprits_tid;
static uint64_t poll_time = NEVER;

static void *overbook_cq(void *unused)
{
	struct ibv_sge sge = sge_in(culprit, 0, SMALL);

	culprits_tid = gettid();
	for (int i = 0; i <= culprit->recv_cq->cqe; i++)
		try_receive(culprit, &sge, 1);
	return NULL;
}

__attribute__((visibility("default"))) void while_loading(void);

void while_loading(void)
{
	struct ibv_wc wc;
	uint64_t began;

	CHECK_EQUAL(pthread_create(&culprits_thread, NULL, overbook_cq, NULL), 0);
	AWAIT(culprits_tid && state_letter(culprits_tid) == 'S');
	began = now();
	CHECK_EQUAL(ibv_poll_cq(other_cq, 1, &wc), 0);
	poll_time = now() - began;
}

CASE(a_finding_holds_up_no_other_thread)
{
	struct shape shape = rc_shape;

	shape.cq_size = 1;
	culprit = pair_open(&shape);
	other_cq = make_cq(nic()->context, 1, NULL);
	CHECK(dlopen(MODULE_PATH, RTLD_NOW));
	pthread_join(culprits_thread, NULL);
	CHECK(poll_time < PRINTING_PATIENCE);
}

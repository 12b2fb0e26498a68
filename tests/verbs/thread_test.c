/* Verbs called from many threads at once. A thread cannot CHECK, so each returns its verdict. */
#include <pthread.h>
#include <stdatomic.h>

#include "tests/verbs/fixture/child.h"

enum {
	THREADS = 8,
	ROUNDS = 1000,
	TOTAL = THREADS * ROUNDS
};

struct worker {
	pthread_t thread;
	bool (*step)(struct worker *worker, int round);
	/* A copy, so that threads which share a QP share nothing of the fixture's. */
	struct endpoint endpoint;
	int index, rounds_done;
	void *shared;
};

static void *work(void *argument)
{
	struct worker *worker = argument;

	while (worker->rounds_done < ROUNDS && worker->step(worker, worker->rounds_done))
		worker->rounds_done++;
	return NULL;
}

static struct worker *start_workers(bool (*step)(struct worker *, int),
				    struct endpoint *const endpoints[THREADS], void *shared)
{
	struct worker *workers = make_memory(THREADS * sizeof(*workers));

	for (int i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){
			.step = step, .endpoint = *endpoints[i], .index = i, .shared = shared
		};
		CHECK_EQUAL(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
	}
	return workers;
}

static void finish_workers(const struct worker *workers)
{
	for (int i = 0; i < THREADS; i++)
		CHECK_EQUAL(pthread_join(workers[i].thread, NULL), 0);
	for (int i = 0; i < THREADS; i++)
		CHECK_EQUAL(workers[i].rounds_done, ROUNDS);
}

static bool succeeds(struct ibv_cq *cq, struct ibv_wc *wc)
{
	return await_completion(cq, wc) == 1 && wc->status == IBV_WC_SUCCESS;
}

struct tally {
	atomic_int sent[TOTAL], received[TOTAL];
};

static bool send_on_the_shared_qp(struct worker *worker, int round)
{
	struct endpoint *self = &worker->endpoint;
	struct request request = request_for(self, IBV_WR_SEND_WITH_IMM, 0);
	struct tally *tally = worker->shared;
	struct ibv_wc sent, received;

	request.wr.wr_id = request.wr.imm_data = worker->index * ROUNDS + round;
	if (try_receive(self, NULL, 0) || try_post(self, request) ||
	    !succeeds(self->send_cq, &sent) || !succeeds(self->recv_cq, &received) ||
	    sent.wr_id >= TOTAL || received.imm_data >= TOTAL)
		return false;
	tally->sent[sent.wr_id]++;
	tally->received[received.imm_data]++;
	return true;
}

CASE(threads_share_a_qp_and_each_completion_goes_to_one)
{
	struct endpoint *self = endpoint_open(&rc_shape);
	struct endpoint *const endpoints[THREADS] = {
		self, self, self, self, self, self, self, self
	};
	struct tally *tally = make_memory(sizeof(*tally));

	bring_to(self, IBV_QPS_RTS);
	finish_workers(start_workers(send_on_the_shared_qp, endpoints, tally));
	for (int i = 0; i < TOTAL; i++)
		CHECK(tally->sent[i] == 1 && tally->received[i] == 1);
}

static bool add_one(struct worker *worker, int round)
{
	struct endpoint *self = &worker->endpoint;
	struct request request = request_for(self, IBV_WR_ATOMIC_FETCH_AND_ADD, SMALL);
	struct ibv_wc wc;

	request.wr.wr.atomic.compare_add = 1;
	return !try_post(self, request) && succeeds(self->send_cq, &wc);
}

/* Each endpoint's peer lets it reach the same word. */
static void open_adders(struct endpoint *endpoints[THREADS], uint64_t *word)
{
	for (int i = 0; i < THREADS; i++) {
		struct endpoint *from = pair_open(&rc_shape);

		from->remote.address = (uintptr_t)word;
		from->remote.rkey = make_mr(from->peer->pd, word, sizeof(*word), ALL_RIGHTS)->rkey;
		endpoints[i] = from;
	}
}

static void use_the_device(int line, const void *unused)
{
	send_to_peer(pair_open(&rc_shape));
	meet(line);
}

CASE(atomics_from_many_threads_add_up_while_another_forks)
{
	uint64_t *word = make_memory(sizeof(*word));
	struct endpoint *endpoints[THREADS];
	struct worker *workers;

	open_adders(endpoints, word);
	workers = start_workers(add_one, endpoints, NULL);
	for (int i = 0; i < 5; i++) {
		struct child child = child_start(use_the_device, NULL);

		meet(child.line);
		CHECK_EQUAL(child_wait(child), 0);
	}
	finish_workers(workers);
	CHECK_EQUAL(*word, TOTAL);
}

static bool write_to_itself(struct endpoint *self)
{
	struct request request;
	struct ibv_wc wc;

	self->remote.qpn = self->qp->qp_num;
	self->remote.rkey = self->mr->rkey;
	request = request_for(self, IBV_WR_RDMA_WRITE, SMALL);
	request.sge.addr += SMALL;
	return !try_move(self, IBV_QPS_INIT) && !try_move(self, IBV_QPS_RTR) &&
	       !try_move(self, IBV_QPS_RTS) && !try_post(self, request) &&
	       succeeds(self->send_cq, &wc) && wc.qp_num == self->qp->qp_num;
}

static bool make_use_and_destroy(struct worker *worker, int round)
{
	struct endpoint *self = &worker->endpoint;
	struct ibv_qp_init_attr init = self->shape.init;
	struct ibv_pd *pd = worker->shared;

	self->send_cq = init.send_cq = init.recv_cq = ibv_create_cq(pd->context, 1, NULL, NULL, 0);
	self->mr = ibv_reg_mr(pd, self->memory, (size_t)2 * SMALL, ALL_RIGHTS);
	self->qp = ibv_create_qp(pd, &init);
	return self->mr && self->qp && write_to_itself(self) && !ibv_destroy_qp(self->qp) &&
	       !ibv_dereg_mr(self->mr) && !ibv_destroy_cq(self->send_cq);
}

static bool open_and_close(struct worker *worker, int round)
{
	struct ibv_context *context = ibv_open_device(nic()->context->device);

	return context && !ibv_close_device(context);
}

static const struct {
	const char *name;
	bool (*step)(struct worker *, int);
} churns[] = { { "objects_of_one_pd", make_use_and_destroy }, { "contexts", open_and_close } };

CASES(threads_make_and_destroy, churns)
{
	struct endpoint *endpoints[THREADS];

	for (int i = 0; i < THREADS; i++)
		endpoints[i] = endpoint_open(&rc_shape);
	finish_workers(start_workers(row->step, endpoints, make_pd(nic()->context)));
}

/* A ring of posted receives. */
#pragma once

#include "transport/engine/region.h"

/* In a queue, only the first `max_sge` SGEs exist. */
struct receive {
	uint64_t wr_id;
	uint64_t length;
	uint32_t sge_count;
	struct ibv_sge sges[MAX_SGE];
};

struct receive_queue {
	struct pd *pd;
	uint8_t *ring;
	uint32_t stride, mask;
	uint32_t max_wr, max_sge;
	uint32_t taken, posted; /* running counts */
	uint32_t room;		/* a slot comes back when its completion is polled */
};

int receive_queue_init(struct receive_queue *queue, struct pd *pd, uint32_t max_wr,
		       uint32_t max_sge);
void receive_queue_release(struct receive_queue *queue);
void receive_queue_clear(struct receive_queue *queue);

/* To no less than is in use. Returns 0 or -ENOMEM. */
int receive_queue_resize(struct receive_queue *queue, uint32_t max_wr);

/* Posts one request, not its list. `qpn` is for reports. */
int receive_queue_post(struct receive_queue *queue, uint32_t qpn, const struct ibv_recv_wr *wr);

static inline uint32_t receive_queue_count(const struct receive_queue *queue)
{
	return queue->posted - queue->taken;
}

/* The queue must not be empty for these two. */
const struct receive *receive_queue_next(const struct receive_queue *queue);
void receive_queue_take(struct receive_queue *queue, struct receive *receive);

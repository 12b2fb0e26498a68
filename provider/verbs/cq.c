#include "provider/verbs/cq.h"

#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <stdlib.h>

#include "provider/verbs/explain/hangs.h"

enum {
	CATCH_UP_ROUNDS = 32 /* enough for a full socket, and a bound in a stream */
};

/* Our end of a completion channel, which its CQs share. */
struct channel {
	struct list link;
	const struct ibv_comp_channel *verbs;
	struct event_queue events;
	unsigned int users;
};

static int join_channel(struct context *context, const struct ibv_comp_channel *verbs,
			struct channel **joined)
{
	struct channel *channel;
	int error;

	list_for_each(node, &context->channels) {
		channel = container_of(node, struct channel, link);
		if (channel->verbs == verbs) {
			channel->users++;
			*joined = channel;
			return 0;
		}
	}
	channel = malloc(sizeof(*channel));
	if (!channel)
		return -ENOMEM;
	*channel = (struct channel){ .verbs = verbs, .users = 1 };
	error = event_queue_open(&channel->events, verbs->fd,
				 sizeof(struct ib_uverbs_comp_event_desc));
	if (error) {
		free(channel);
		return error;
	}
	list_append(&context->channels, &channel->link);
	*joined = channel;
	return 0;
}

static void leave_channel(struct channel *channel)
{
	if (--channel->users)
		return;
	event_queue_close(&channel->events);
	list_remove(&channel->link);
	free(channel);
}

void cq_signal(struct engine *engine, void *owner)
{
	struct verbs_cq *cq = container_of(owner, struct verbs_cq, object);
	struct ib_uverbs_comp_event_desc record = { (uintptr_t)&cq->verbs };

	if (cq->channel && cq->object.context->device->state != DEVICE_INHERITED)
		cq->completion_events += event_queue_push(&cq->channel->events, &record);
}

uint32_t cq_withdraw_events(struct verbs_cq *cq)
{
	if (cq->completion_events)
		cq->completion_events -= event_queue_purge(&cq->channel->events, &cq->verbs);
	return cq->completion_events;
}

static int release_cq(struct object *object)
{
	struct verbs_cq *cq = container_of(object, struct verbs_cq, object);
	int error = cq_destroy(cq->cq);

	if (error)
		return error;
	list_remove(&cq->suspect);
	list_remove(&cq->strict.link);
	if (!cq->channel)
		return 0;
	if (object->context->device->state == DEVICE_INHERITED)
		cq->completion_events = 0;
	cq_withdraw_events(cq);
	leave_channel(cq->channel);
	return 0;
}

bool object_is_cq(const struct object *object)
{
	return object->release == release_cq;
}

static int create(struct verbs_cq *cq, struct context *context, int capacity,
		  const struct ibv_comp_channel *channel, int vector)
{
	struct engine *engine = &context->device->engine;
	int error;

	if (vector < 0 || vector >= context->verbs->num_comp_vectors)
		return engine_refuse_value(engine, 0, "comp_vector", (uint64_t)vector,
					   (uint64_t)context->verbs->num_comp_vectors - 1);
	if (channel && channel->context != context->verbs)
		return engine_refuse(engine, 0, EBADF, FAULT(OTHER_CONTEXT, 0, 0));
	error = cq_create(engine, capacity, &cq->object, &cq->cq);
	if (error)
		return error;
	error = channel ? join_channel(context, channel, &cq->channel) : 0;
	if (error)
		cq_destroy(cq->cq);
	pthread_mutex_init(&cq->poll_lock, NULL);
	list_init(&cq->suspect);
	list_init(&cq->strict.link);
	if (!error && context->device->strict)
		strict_add_cq(context->device, &cq->strict);
	cq->verbs.cqe = capacity;
	cq->verbs.handle = context->next_handle++;
	return error;
}

struct ibv_cq *verb_create_cq(struct ibv_context *context, int capacity,
			      struct ibv_comp_channel *channel, int vector)
{
	struct verbs_cq *cq = object_begin(context, sizeof(*cq));

	if (!cq)
		return NULL;
	return object_finish(context, cq, &cq->object, release_cq,
			     create(cq, context_of(context), capacity, channel, vector));
}

int verb_destroy_cq(struct ibv_cq *verbs)
{
	struct verbs_cq *cq = container_of(verbs, struct verbs_cq, verbs);
	int error = object_release(&cq->object);

	if (error)
		return error;
	await_acknowledgements(device_of(verbs->context), &verbs->mutex, &verbs->cond,
			       &verbs->comp_events_completed, cq->completion_events,
			       "ibv_ack_cq_events");
	await_acknowledgements(device_of(verbs->context), &verbs->mutex, &verbs->cond,
			       &verbs->async_events_completed, cq->object.async_events,
			       "ibv_ack_async_event");
	free(cq);
	return 0;
}

/* A program that exchanges WRITEs waits for its own to end, then spins on memory, not the CQ. */
static bool will_watch_memory(const struct device *device, const struct ibv_wc *last)
{
	const struct qp *qp =
		device->progress.last_request_was_write && !device->progress.batching.holds_ack
			? qp_find(&device->engine, last->qp_num)
			: NULL;

	return qp && qp->sq.completed == qp->sq.posted;
}

/* Drives the engine if the CQ is empty. Returns true if the caller had best yield the CPU. */
static bool refill(struct device *device, const struct cq *cq)
{
	bool should_yield;

	if (device->state != DEVICE_WORKING)
		return false;
	if (cq->count) {
		progress_found_completions(device);
		return false;
	}
	should_yield = progress_poll(device);
	/* A NIC would not say "empty" with the completion's packet queued behind others. */
	for (int i = 0; i < CATCH_UP_ROUNDS && !cq->count && progress_is_behind(device); i++)
		should_yield = progress_poll(device);
	return should_yield;
}

/* Takes the lock. */
static void begin_poll(struct device *device, const struct cq *cq)
{
	device_lock_politely(device);
	if (!refill(device, cq))
		return;
	/*
	 * What we wait for may need this CPU. Look again afterwards: on an "empty" from before, a
	 * program would see its peer's disconnect ahead of the completions that preceded it.
	 */
	idle_briefly(device);
	refill(device, cq);
}

/* `last` is NULL if nothing was polled. */
static void end_poll(struct device *device, const struct ibv_wc *last)
{
	if (last && will_watch_memory(device, last))
		progress_hand_back(device);
	device_unlock(device);
}

int verb_poll_cq(struct ibv_cq *verbs, int most, struct ibv_wc *completions)
{
	struct device *device = device_of(verbs->context);
	int count;

	begin_poll(device, cq_of(verbs));
	if (device->strict)
		count = strict_poll(container_of(verbs, struct verbs_cq, verbs), most, completions);
	else
		count = cq_poll(cq_of(verbs), most, completions);
	container_of(verbs, struct verbs_cq, verbs)->last_polled = count;
	end_poll(device, count > 0 ? &completions[count - 1] : NULL);
	return count;
}

int cq_poll_one(struct verbs_cq *cq, struct cqe *cqe)
{
	struct device *device = cq->object.context->device;
	int count;

	begin_poll(device, cq->cq);
	count = cq->last_polled =
		device->strict ? strict_poll_entry(cq, cqe) : cq_poll_entry(cq->cq, cqe);
	end_poll(device, count > 0 ? &cqe->wc : NULL);
	return count;
}

int verb_resize_cq(struct ibv_cq *verbs, int capacity)
{
	struct device *device = device_of(verbs->context);
	int error;

	device_lock(device);
	error = cq_resize(cq_of(verbs), capacity);
	if (!error)
		verbs->cqe = capacity;
	device_unlock(device);
	return verb_result(error);
}

int verb_req_notify_cq(struct ibv_cq *verbs, int solicited_only)
{
	struct device *device = device_of(verbs->context);

	device_lock(device);
	if (device->strict && verbs->channel)
		strict_before_arming(container_of(verbs, struct verbs_cq, verbs));
	cq_arm(cq_of(verbs), solicited_only);
	progress_armed(device);
	if (cq_of(verbs)->count && verbs->channel)
		hangs_suspect_cq(container_of(verbs, struct verbs_cq, verbs));
	device_unlock(device);
	return 0;
}

#include "provider/verbs/context.h"

#include <errno.h>
#include <fcntl.h>
#include <rdma/ib_user_verbs.h>
#include <stdlib.h>
#include <unistd.h>

#include "provider/verbs/multicast.h"

#include "provider/ipc/message.h"

static int open_async_events(struct context *context)
{
	int ends[2];
	int fd;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	close(ends[1]);
	fd = descriptor_above_stderr(ends[0]);
	if (fd < 0)
		return fd;
	context->verbs->async_fd = fd;
	return event_queue_open(&context->async_events, fd,
				sizeof(struct ib_uverbs_async_event_desc));
}

static int attach(struct context *context, const struct engine_signals *signals)
{
	int error = open_async_events(context);

	if (error)
		return error;
	error = device_get(signals, &context->device);
	if (error) {
		event_queue_close(&context->async_events);
		return error;
	}
	device_lock(context->device);
	list_append(&context->device->contexts, &context->link);
	if (context->device->faults)
		faults_opened(context->device);
	device_unlock(context->device);
	return 0;
}

void *context_open(struct ibv_context *verbs, const struct engine_signals *signals)
{
	int saved_errno = errno;
	struct context *context = calloc(1, sizeof(*context));
	int cancel_state;
	int error;

	if (!context)
		return NULL;
	context->allocation = abi_allocation(verbs);
	context->verbs = verbs;
	list_init(&context->objects);
	list_init(&context->channels);
	verbs->num_comp_vectors = 1;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	error = attach(context, signals);
	pthread_setcancelstate(cancel_state, NULL);
	if (error) {
		free(context);
		context = NULL;
	}
	errno = error ? -error : saved_errno;
	return context;
}

/* As the kernel does for a program that closes the device with objects left. */
static void destroy_leftovers(struct context *context)
{
	bool any_went = true;

	while (any_went) {
		any_went = false;
		for (struct list *node = context->objects.prev, *before; node != &context->objects;
		     node = before) {
			struct object *object = container_of(node, struct object, link);

			before = node->prev;
			if (object->release(object))
				continue;
			list_remove(node);
			free(object->verbs);
			any_went = true;
		}
	}
}

void context_close(struct ibv_context *verbs)
{
	struct context *context = context_of(verbs);
	struct device *device = context->device;
	int saved_errno = errno;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	device_lock(device);
	strict_finish(device, context);
	multicast_leave_all(context);
	destroy_leftovers(context);
	list_remove(&context->link);
	device_unlock(device);
	device_put(device);
	event_queue_close(&context->async_events);
	free(context);
	abi_close(verbs);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

void context_raise(struct engine *engine, enum ibv_event_type type, void *owner)
{
	struct device *device = container_of(engine, struct device, engine);
	struct ib_uverbs_async_event_desc record = { .element = DEVICE_PORT, .event_type = type };
	struct object *object = owner;

	/* The pipes are the parent's. */
	if (device->state == DEVICE_INHERITED)
		return;
	if (object) {
		record.element = (uintptr_t)object->verbs;
		object->async_events += event_queue_push(&object->context->async_events, &record);
		return;
	}
	list_for_each(node, &device->contexts)
		event_queue_push(&container_of(node, struct context, link)->async_events, &record);
}

int device_check(struct device *device)
{
	if (device->state == DEVICE_WORKING)
		return 0;
	return engine_refuse(&device->engine, 0, EIO, FAULT(DEVICE_FAILED, device->state, 0));
}

int device_check_post(struct device *device)
{
	return device->state == DEVICE_INHERITED ? device_check(device) : 0;
}

int device_refuse(struct device *device, int error, struct fault fault)
{
	device_lock(device);
	error = engine_refuse(&device->engine, 0, error, fault);
	device_unlock(device);
	return error;
}

int check_flags(struct engine *engine, const char *field, uint64_t flags, uint64_t known)
{
	struct fault fault = { .cause = CAUSE_UNSUPPORTED, .seen = flags & ~known, .field = field };

	return fault.seen ? engine_refuse(engine, 0, EOPNOTSUPP, fault) : 0;
}

int check_unused(const struct object *object, uint32_t users)
{
	return users ? engine_refuse(&object->context->device->engine, 0, EBUSY,
				     FAULT(IN_USE, users, 0))
		     : 0;
}

int verb_result(int error)
{
	if (error)
		errno = -error;
	return -error;
}

void *object_begin(struct ibv_context *context, size_t size)
{
	struct device *device = device_of(context);
	void *verbs = calloc(1, size);
	int error;

	if (!verbs)
		return NULL;
	device_lock(device);
	/* A forked child may still make what needs no network. */
	error = device->state == DEVICE_FAILED ? device_check(device) : 0;
	return error ? object_finish(context, verbs, NULL, NULL, error) : verbs;
}

void *object_finish(struct ibv_context *context, void *verbs, struct object *object,
		    int (*release)(struct object *object), int error)
{
	if (!error) {
		object->context = context_of(context);
		object->verbs = verbs;
		object->release = release;
		list_append(&object->context->objects, &object->link);
	}
	device_unlock(device_of(context));
	if (!error)
		return verbs;
	free(verbs);
	errno = -error;
	return NULL;
}

int object_release(struct object *object)
{
	struct context *context = object->context;
	struct device *device = context->device;
	int error;

	device_lock(device);
	error = object->release(object);
	if (!error) {
		list_remove(&object->link);
		if (device->state == DEVICE_INHERITED)
			object->async_events = 0;
		if (object->async_events)
			object->async_events -=
				event_queue_purge(&context->async_events, object->verbs);
	}
	device_unlock(device);
	return verb_result(error);
}

int object_destroy(struct object *object)
{
	int error = object_release(object);

	if (!error)
		free(object->verbs);
	return error;
}

/* An open ibv_context, and what all of its objects have in common. */
#pragma once

#include "provider/verbs/abi.h"
#include "provider/verbs/device.h"
#include "provider/verbs/event_queue.h"

struct context {
	/* Leak checkers want a pointer to the start of each block, so the link comes first. */
	struct list link;
	void *allocation; /* the block that holds `verbs` */
	struct ibv_context *verbs;
	struct device *device;
	struct list objects;
	struct list channels;
	struct event_queue async_events;
	uint32_t next_handle;
};

struct object {
	struct context *context;
	struct list link;
	void *verbs; /* what the program holds, and the start of the allocation */
	/* With the lock. Destroys the engine's part, or returns a negative errno. */
	int (*release)(struct object *object);
	uint32_t async_events; /* delivered or waiting */
};

void *context_open(struct ibv_context *verbs, const struct engine_signals *signals);
void context_close(struct ibv_context *verbs);

/* For engine_signals. `owner` is a struct object, or NULL to tell every context. */
void context_raise(struct engine *engine, enum ibv_event_type type, void *owner);

static inline struct context *context_of(struct ibv_context *verbs)
{
	return abi_owner(verbs);
}

static inline struct device *device_of(struct ibv_context *verbs)
{
	return context_of(verbs)->device;
}

/*
 * Creating an object takes two calls. object_begin allocates `size` zeroed bytes and locks the
 * device, or returns NULL and sets errno. object_finish unlocks, and returns `verbs`; or, given a
 * negative errno, frees it, sets errno and returns NULL.
 */
void *object_begin(struct ibv_context *context, size_t size);
void *object_finish(struct ibv_context *context, void *verbs, struct object *object,
		    int (*release)(struct object *object), int error);

/* Takes the lock, releases the object and its unread events. Returns 0 or a positive errno. */
int object_release(struct object *object);

/* The same, and frees it: for objects that have no events to wait for. */
int object_destroy(struct object *object);

/* With the lock. Returns a negative errno, reported, if the device can take no new work. */
int device_check(struct device *device);

/* The same for a post: after a failure requests are taken and flushed, but a child's are refused.
 */
int device_check_post(struct device *device);

/* Without the lock. Reports a refusal, and returns the negative of `error`. */
int device_refuse(struct device *device, int error, struct fault fault);

/* With the lock. These refuse with EOPNOTSUPP and EBUSY. */
int check_flags(struct engine *engine, const char *field, uint64_t flags, uint64_t known);
int check_unused(const struct object *object, uint32_t users);

/* What a verb returns for the engine's result. Like libibverbs, it sets errno on failure. */
int verb_result(int error);

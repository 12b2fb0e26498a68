#include "transport/link/fault_queue.h"

#include <stdlib.h>

struct held {
	struct list node;
	uint64_t due;
	struct parcel parcel;
	uint8_t bytes[];
};

static struct held *held_at(const struct list *node)
{
	return container_of(node, struct held, node);
}

void fault_queue_init(struct fault_queue *queue)
{
	list_init(&queue->delayed);
	list_init(&queue->yielding);
	queue->count = 0;
}

static void insert(struct list *list, struct held *held)
{
	struct list *successor = list;

	while (successor->prev != list && held_at(successor->prev)->due > held->due)
		successor = successor->prev;
	list_append(successor, &held->node);
}

static void hold(struct fault_queue *queue, struct list *list, const struct parcel *parcel,
		 uint64_t due)
{
	size_t length = parcel->datagram.length + (parcel->is_inbound ? ICRC_LENGTH : 0);
	struct held *held = queue->count < MAX_HELD_PACKETS ? malloc(sizeof(*held) + length) : NULL;

	if (!held)
		return;
	held->due = due;
	held->parcel = *parcel;
	held->parcel.datagram.bytes = memcpy(held->bytes, parcel->datagram.bytes, length);
	insert(list, held);
	queue->count++;
}

static void stop_yielding(struct fault_queue *queue, struct held *held, uint64_t due)
{
	list_remove(&held->node);
	held->due = due;
	insert(&queue->delayed, held);
}

static struct held *find_yielding(const struct fault_queue *queue, const struct parcel *parcel)
{
	list_for_each(node, &queue->yielding)
		if (held_at(node)->parcel.flow == parcel->flow &&
		    held_at(node)->parcel.is_inbound == parcel->is_inbound)
			return held_at(node);
	return NULL;
}

bool fault_queue_admit(struct fault_queue *queue, const struct parcel *parcel,
		       const struct fate *fate, uint64_t now)
{
	struct held *overtaken = find_yielding(queue, parcel);
	/* If both waited to be overtaken, they would stay in order. */
	bool yields = fate->patience && !overtaken;
	uint64_t due = now + fate->delay;

	if (yields)
		hold(queue, &queue->yielding, parcel, due + fate->patience);
	else if (fate->delay)
		hold(queue, &queue->delayed, parcel, due);
	if (fate->is_duplicated)
		hold(queue, &queue->delayed, parcel, yields ? due + fate->patience : due);
	if (overtaken)
		stop_yielding(queue, overtaken, due);
	return !yields && !fate->delay;
}

bool fault_queue_release(struct fault_queue *queue, uint64_t now, parcel_handler *handler,
			 void *context)
{
	list_for_each_safe(node, &queue->yielding) {
		if (held_at(node)->due > now)
			break;
		stop_yielding(queue, held_at(node), held_at(node)->due);
	}
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see that list_pop unlinks. */
	while (!list_is_empty(&queue->delayed) && held_at(queue->delayed.next)->due <= now) {
		/* Taken off first, since the handler may come back here. */
		struct held *held = held_at(list_pop(&queue->delayed));

		if (!handler(context, &held->parcel)) {
			list_append(queue->delayed.next, &held->node);
			return false;
		}
		queue->count--;
		free(held);
	}
	return true;
}

static bool discard(void *context, const struct parcel *parcel)
{
	return true;
}

void fault_queue_clear(struct fault_queue *queue)
{
	fault_queue_release(queue, NEVER, discard, NULL);
}

static uint64_t first_due(const struct list *list)
{
	return list_is_empty(list) ? NEVER : held_at(list->next)->due;
}

uint64_t fault_queue_deadline(const struct fault_queue *queue)
{
	return min_u64(first_due(&queue->delayed), first_due(&queue->yielding));
}

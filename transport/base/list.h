/* Circular intrusive lists. A node that is in no list points at itself. */
#pragma once

#include <stdbool.h>

#include "transport/base/util.h"

struct list {
	struct list *next, *prev;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `node` is a name to declare. */
#define list_for_each(node, head) \
	for (struct list *node = (head)->next; (node) != (head); (node) = (node)->next)

/* The body may remove the node. */
#define list_for_each_safe(node, head) \
	for (struct list *node = (head)->next, *node##_after = (node)->next; (node) != (head); \
	     (node) = node##_after, node##_after = (node)->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void list_init(struct list *node)
{
	node->next = node->prev = node;
}

static inline bool list_is_empty(const struct list *head)
{
	return head->next == head;
}

static inline bool list_is_linked(const struct list *node)
{
	return node->next != node;
}

static inline void list_append(struct list *head, struct list *node)
{
	node->prev = head->prev;
	node->next = head;
	head->prev->next = node;
	head->prev = node;
}

static inline void list_append_once(struct list *head, struct list *node)
{
	if (!list_is_linked(node))
		list_append(head, node);
}

/* Harmless on a node that is in no list. */
static inline void list_remove(struct list *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	list_init(node);
}

static inline struct list *list_pop(struct list *head)
{
	struct list *node = head->next;

	list_remove(node);
	return node;
}

/* Moves all of `from` to the end of `head`. */
static inline void list_splice(struct list *head, struct list *from)
{
	if (list_is_empty(from))
		return;
	from->next->prev = head->prev;
	head->prev->next = from->next;
	from->prev->next = head;
	head->prev = from->prev;
	list_init(from);
}

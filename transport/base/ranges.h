/* Finds the ranges that overlap a given one, in logarithmic time. It allocates nothing. */
#pragma once

#include <stdint.h>

/* `end` is exclusive. Neither bound may change while the range is in a tree. */
struct range {
	uint64_t start, end;
	uint64_t highest_end; /* in its subtree */
	struct range *left, *right;
};

/* A tree is a pointer to its root, and starts as NULL. Ranges may overlap or be equal. */
void ranges_add(struct range **tree, struct range *range);
void ranges_remove(struct range **tree, struct range *range);

/* The next that overlaps [start, end), in order of `start`. `after` is NULL for the first. */
struct range *ranges_next(struct range *tree, const struct range *after, uint64_t start,
			  uint64_t end);

/* NOLINTBEGIN(bugprone-macro-parentheses): `range` is a name to declare. */
#define ranges_for_each(range, tree, start, end) \
	for (struct range *range = ranges_next(tree, NULL, start, end); range; \
	     range = ranges_next(tree, range, start, end))
/* NOLINTEND(bugprone-macro-parentheses) */

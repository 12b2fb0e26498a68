/* A treap, ordered by start. A node's priority is a hash of its address. */
#include "transport/base/ranges.h"

#include <stdbool.h>

#include "transport/base/util.h"

static uint64_t priority(const struct range *range)
{
	uint64_t hash = (uintptr_t)range * UINT64_C(0x9e3779b97f4a7c15);

	return (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static bool precedes(const struct range *one, const struct range *other)
{
	return one->start != other->start ? one->start < other->start
					  : (uintptr_t)one < (uintptr_t)other;
}

static struct range *refreshed(struct range *range)
{
	range->highest_end = range->end;
	if (range->left)
		range->highest_end = max_u64(range->highest_end, range->left->highest_end);
	if (range->right)
		range->highest_end = max_u64(range->highest_end, range->right->highest_end);
	return range;
}

/* NOLINTBEGIN(misc-no-recursion): the depth is logarithmic. */
static void split(struct range *tree, const struct range *at, struct range **before,
		  struct range **after)
{
	if (!tree) {
		*before = *after = NULL;
	} else if (precedes(tree, at)) {
		split(tree->right, at, &tree->right, after);
		*before = refreshed(tree);
	} else {
		split(tree->left, at, before, &tree->left);
		*after = refreshed(tree);
	}
}

static struct range *join(struct range *before, struct range *after)
{
	if (!before || !after)
		return before ? before : after;
	if (priority(before) > priority(after)) {
		before->right = join(before->right, after);
		return refreshed(before);
	}
	after->left = join(before, after->left);
	return refreshed(after);
}

void ranges_add(struct range **tree, struct range *range)
{
	struct range *root = *tree;

	if (!root || priority(range) > priority(root)) {
		split(root, range, &range->left, &range->right);
		*tree = refreshed(range);
		return;
	}
	ranges_add(precedes(range, root) ? &root->left : &root->right, range);
	refreshed(root);
}

void ranges_remove(struct range **tree, struct range *range)
{
	struct range *root = *tree;

	if (root == range) {
		*tree = join(range->left, range->right);
		return;
	}
	ranges_remove(precedes(range, root) ? &root->left : &root->right, range);
	refreshed(root);
}

struct range *ranges_next(struct range *tree, const struct range *after, uint64_t start,
			  uint64_t end)
{
	for (; tree && tree->highest_end > start; tree = tree->right) {
		struct range *found;

		if (after && !precedes(after, tree))
			continue;
		found = ranges_next(tree->left, after, start, end);
		if (found || tree->start >= end)
			return found;
		if (tree->end > start)
			return tree;
	}
	return NULL;
}
/* NOLINTEND(misc-no-recursion) */

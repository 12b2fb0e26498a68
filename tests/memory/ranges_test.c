/* The tree of ranges, against a plain search. */
#include <stdlib.h>

#include "tests/support/suite.h"
#include "transport/base/ranges.h"
#include "transport/base/util.h"

static struct range ranges[500];
static bool is_in[ARRAY_SIZE(ranges)];

static void check_search(struct range *tree, uint64_t start, uint64_t end)
{
	uint64_t last_start = 0;
	int unfound = 0;

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		unfound += is_in[i] && ranges[i].start < end && start < ranges[i].end;
	ranges_for_each(range, tree, start, end)
	{
		CHECK(is_in[range - ranges] && range->start < end && start < range->end);
		CHECK(range->start >= last_start);
		last_start = range->start;
		unfound--;
	}
	CHECK_EQUAL(unfound, 0);
}

TEST(finds_each_overlapping_range_once_and_in_order)
{
	struct range *tree = NULL;

	srand(1);
	for (int step = 0; step < 5000; step++) {
		size_t i = (size_t)rand() % ARRAY_SIZE(ranges);
		uint64_t start = (uint64_t)rand() % 1000;

		if (is_in[i]) {
			ranges_remove(&tree, &ranges[i]);
		} else {
			ranges[i] = (struct range){ start, start + 1 + (uint64_t)rand() % 40 };
			ranges_add(&tree, &ranges[i]);
		}
		is_in[i] = !is_in[i];
		start = (uint64_t)rand() % 1100;
		check_search(tree, start, start + 1 + (uint64_t)rand() % 30);
	}
}

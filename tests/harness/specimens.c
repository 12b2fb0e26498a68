/* Tests that end in each way, for harness_test.py to choose from. They run in this order. */
#include <stdlib.h>

#include "tests/support/suite.h"

TEST(fails_first)
{
	CHECK_EQUAL(1, 2);
}

TEST(skips)
{
	suite_skip("no tool for captures [shared]");
}

TEST(needs_shared)
{
	CHECK(suite_need_shared("present"));
}

TEST(lacks_shared)
{
	suite_need_shared("absent");
}

TEST(exits)
{
	exit(EXIT_SUCCESS);
}

TEST(fails_last)
{
	CHECK_EQUAL(3, 4);
}

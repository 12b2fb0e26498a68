#include "provider/text/repeats.h"

#include <string.h>

#include "provider/text/line.h"
#include "tests/support/suite.h"

static struct line said;

static void print(struct repeats *repeats, const struct repeat *repeat, unsigned long long count)
{
	line_add(&said, "[%llu %s]", count, repeat->gist);
}

TEST(numbers_and_units_do_not_tell_messages_apart)
{
	uint64_t signature = signature_of_words(0, "QP 0x1a waited 5 ms");

	CHECK(signature == signature_of_words(0, "QP 0xb2 waited 1.5 s"));
	CHECK(signature != signature_of_words(0, "QP 0x1a failed 5 ms"));
}

TEST(no_count_is_lost_when_the_table_is_full)
{
	static struct repeats repeats;

	CHECK(!repeats_count(&repeats, 0));
	CHECK(repeats_add(&repeats, 0, "The first. Its reason.", print));
	CHECK(!repeats_add(&repeats, 0, "", print) && repeats_count(&repeats, 0));
	for (uint64_t signature = 1; signature <= REMEMBERED_REPEATS; signature++) {
		CHECK(!said.length);
		CHECK(repeats_add(&repeats, signature, "Next", print));
	}
	CHECK(!strcmp(said.text, "[2 The first]"));
	CHECK(repeats_count(&repeats, REMEMBERED_REPEATS));
	repeats_sum_up(&repeats, print);
	repeats_sum_up(&repeats, print);
	CHECK(!strcmp(said.text, "[2 The first][1 Next]"));
}

#include "provider/text/parse.h"

#include <string.h>

#include "tests/support/suite.h"
#include "transport/base/util.h"

TEST(words_and_pairs)
{
	char line[] = " \tdrop  op=a=b empty= \r\n", *rest = line;
	char *word = cut_word(&rest);

	CHECK(!cut_value(word) && !strcmp(word, "drop"));
	word = cut_word(&rest);
	CHECK(!strcmp(cut_value(word), "a=b") && !strcmp(word, "op"));
	CHECK(!strcmp(cut_value(cut_word(&rest)), ""));
	CHECK(!cut_word(&rest) && !cut_word(&rest));
}

TEST(numbers)
{
	static const char *const bad[] = { "",	 " 1",	  "1 ",
					   "+1", "-1",	  "0x",
					   "1f", "0x0x1", "18446744073709551616" };
	uint64_t value;

	CHECK(parse_u64("010", &value) && value == 10);
	CHECK(parse_u64("0XfF", &value) && value == 255);
	CHECK(parse_u64("18446744073709551615", &value) && value == UINT64_MAX);
	CHECK(!parse_decimal("0x1", &value));
	CHECK(parse_range("2", 2, 3, &value) && parse_range("3", 2, 3, &value));
	CHECK(!parse_range("1", 2, 3, &value) && !parse_range("4", 2, 3, &value));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		CHECK(!parse_u64(bad[i], &value));
}

TEST(sizes)
{
	uint64_t value;

	CHECK(parse_size("17", 17, &value) && value == 17);
	CHECK(parse_size("64k", UINT64_MAX, &value) && value == 65536);
	CHECK(parse_size("2T", UINT64_MAX, &value) && value == 2ULL << 40);
	CHECK(!parse_size("1K", 1023, &value));
	CHECK(!parse_size("16777216T", UINT64_MAX, &value));
	CHECK(!parse_size("K", UINT64_MAX, &value) && !parse_size("1KB", UINT64_MAX, &value));
}

TEST(durations)
{
	uint64_t value;

	CHECK(parse_duration("1.5s", UINT64_MAX, &value) && value == 1500 * MILLISECOND);
	CHECK(parse_duration("0.0019us", UINT64_MAX, &value) && value == 1);
	CHECK(!parse_duration("1.000000001s", SECOND, &value));
	CHECK(!parse_duration("18446744073.9s", UINT64_MAX, &value));
	CHECK(!parse_duration("10", UINT64_MAX, &value));
}

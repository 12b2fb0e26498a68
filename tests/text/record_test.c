#include <string.h>
#include <unistd.h>

#include "provider/text/record_format.h"
#include "tests/support/suite.h"

static char bytes[8192];
static int ends[2];

static size_t take_bytes(void)
{
	ssize_t length = read(ends[0], bytes, sizeof(bytes) - 1);

	CHECK(length > 0);
	bytes[length] = '\0';
	return (size_t)length;
}

static void fill(struct record *record)
{
	CHECK(ends[1] || !pipe(ends));
	record_begin(record, "qp");
	record_qpn(record, "qpn", 17);
	record_signed(record, "status", -19);
	record_text(record, "name", "a \"b\"\n");
}

TEST(trace_lines)
{
	struct record record;

	fill(&record);
	CHECK(record_trace(&record, 7, false, ends[1]) && take_bytes());
	CHECK(strstr(bytes, " 7 qp        qpn=0x000011 status=-19 name=\"a \\\"b\\\"?\"\n"));
	CHECK(record_trace(&record, 7, true, ends[1]) && take_bytes());
	CHECK(strstr(bytes,
		     "\"event\":\"qp\",\"qpn\":17,\"status\":-19,\"name\":\"a \\\"b\\\"?\"}\n"));
}

TEST(what_does_not_fit_is_left_out)
{
	char long_text[1000] = "";
	struct record record;

	memset(long_text, '"', sizeof(long_text) - 1);
	fill(&record);
	for (int i = 0; i < 10; i++)
		record_text(&record, "long", long_text);
	record_flag(&record, "last", true);
	CHECK(record_trace(&record, 7, true, ends[1]) && take_bytes() <= 2048);
	CHECK(strstr(bytes, "\\\"\",\"last\":true}\n"));
	CHECK(record_trace(&record, 7, false, ends[1]) && take_bytes() <= 2048);
	CHECK(strstr(bytes, "\\\"\" last=true\n"));
}

TEST(only_whole_records_load)
{
	struct record record, loaded;
	size_t length, cursor = 0;

	fill(&record);
	record_store(&record, ends[1]);
	length = take_bytes();
	for (size_t cut = 0; cut < length; cut++)
		CHECK(!record_load(&loaded, bytes, cut, &cursor));
	CHECK(record_load(&loaded, bytes, length, &cursor));
	CHECK_EQUAL(cursor, length);
	CHECK(!memcmp(&loaded, &record, length));
}

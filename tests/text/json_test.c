#include "provider/text/json.h"

#include <string.h>

#include "tests/support/suite.h"

TEST(values_and_nesting)
{
	char text[200] = "";
	struct json json = { .buffer = text, .size = sizeof(text) - 1 };

	json_begin_array(&json, NULL);
	json_begin_array(&json, NULL);
	json_end(&json);
	json_begin_object(&json, NULL);
	json_unsigned(&json, "u", UINT64_MAX);
	json_signed(&json, "s", INT64_MIN);
	json_end(&json);
	json_decimal(&json, NULL, 0, 5, 3);
	json_bool(&json, NULL, false);
	json_null(&json, NULL);
	json_end(&json);
	CHECK(!strcmp(text, "[[],{\"u\":18446744073709551615,\"s\":-9223372036854775808},"
			    "0.005,false,null]\n"));
}

TEST(any_bytes_stay_text)
{
	char text[200] = "";
	struct json json = { .buffer = text, .size = sizeof(text) - 1 };

	json_string(&json, NULL, "\"\\\n</\xc3\xa9\xff\xed\xa0\x80\xe2\x82");
	CHECK(!strcmp(text, "\"\\\"\\\\\\u000a\\u003c/\xc3\xa9\\ufffd\\ufffd\\ufffd\""));
}

TEST(a_small_buffer_is_not_overrun)
{
	char text[] = "........";
	struct json json = { .buffer = text, .size = 4 };

	json_string(&json, NULL, "abcde");
	CHECK_EQUAL(json.length, 7);
	CHECK(!strcmp(text + 4, "...."));
}

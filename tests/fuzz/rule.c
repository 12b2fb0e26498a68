/* Any text as a fault rule: it parses, or the error has words. */
#include "provider/faults/rule.h"

#include "tests/fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	char *text = strndup((const char *)bytes, length);
	struct rule_error error = { 0 };
	struct rule rule;

	if (rule_parse(&rule, text, &error))
		REQUIRE(error.text[0]);
	free(text);
	return 0;
}

#include <stdio.h>
#include <string.h>

#include "provider/verbs/explain/wording.h"
#include "tests/support/suite.h"

TEST(every_cause_has_a_wording_of_its_own)
{
	static struct device device;
	int wordless = 0;

	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		struct fault fault = { cause, .key = 0x1234, .seen = 3, .wanted = 2 };
		struct line line = { 0 };

		word_fault(&line, &(struct scene){ &device }, &fault);
		if (line.length < 2 || line.text[line.length - 1] != '.' ||
		    strstr(line.text, "The cause:") || strpbrk(line.text, "{}") ||
		    strstr(line.text, "(null)")) {
			printf("\n%s:%s\n", cause_name(cause), line.text);
			wordless++;
		}
	}
	CHECK_EQUAL(wordless, 0);
}

/* Any text as a conformance script: it parses, or the mistake has a line and words. */
#include "tests/fuzz/input.h"
#include "tools/conform/script/parse.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct mistake mistake = { 0 };
	struct script script;

	if (script_parse(&script, (const char *)bytes, length, &mistake)) {
		REQUIRE(mistake.text[0] && mistake.line <= length + 1);
		return 0;
	}
	REQUIRE(script.count && script.count <= MAX_STEPS);
	script_free(&script);
	return 0;
}

/* Good traces have no violation, however badly they are captured. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/pcap/trace.h"
#include "tests/support/suite.h"

static void judge_file(const char *path, unsigned int rounds)
{
	struct trace trace = { 0 };
	struct verdict verdict;
	unsigned int seed = 0;

	trace_load(&trace, path);
	verdict = trace_judge(&trace);
	while (!verdict.violations && seed < rounds)
		verdict = trace_judge_badly_captured(&trace, ++seed);
	if (verdict.violations)
		fprintf(stderr, "%s, seed %u: %s\n", path, seed, verdict.first_violation);
	trace_release(&trace);
	records_release();
	CHECK_EQUAL(verdict.violations, 0);
}

/* Returns how many files there were. $PCAP_ROUNDS asks for a longer search. */
static size_t judge_files(const char *folder, const char *pattern)
{
	const char *rounds = getenv("PCAP_ROUNDS");
	char path[4096];
	glob_t found;
	size_t count;

	snprintf(path, sizeof(path), "%s/%s", folder, pattern);
	if (glob(path, 0, NULL, &found))
		return 0;
	count = found.gl_pathc;
	for (size_t i = 0; i < count; i++)
		judge_file(found.gl_pathv[i],
			   rounds ? (unsigned int)strtoul(rounds, NULL, 10) : 100);
	globfree(&found);
	return count;
}

TEST(reference_traces)
{
	CHECK(judge_files(REFERENCE_DIR, "*/*.pcap"));
}

TEST(captures_of_other_devices)
{
	const char *shared = suite_need_shared("captures");

	CHECK(judge_files(shared, "captures/*/*.pcap"));
	CHECK(judge_files(shared, "captures-rxe-lab/*.pcap"));
}

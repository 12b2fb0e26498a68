#include "tests/support/suite.h"

#include <CUnit/Basic.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_TESTS = 512,
	EXIT_SKIPPED = 77
};

static struct {
	const char *name;
	void (*run)(void);
} tests[MAX_TESTS];
static int test_count;

void suite_add(const char *name, void (*test)(void))
{
	if (test_count == MAX_TESTS)
		abort();
	tests[test_count].name = name;
	tests[test_count++].run = test;
}

void suite_pass(void)
{
	CU_PASS();
}

void suite_fail(const char *file, int line, const char *text)
{
	CU_assertImplementation(CU_FALSE, (unsigned int)line, text, file, "", CU_TRUE);
	abort();
}

void suite_check_equal(const char *file, int line, const char *text, int64_t seen, int64_t expected)
{
	char message[512];

	if (seen == expected) {
		suite_pass();
		return;
	}
	snprintf(message, sizeof(message),
		 "%s is %" PRId64 " (%#" PRIx64 "), not %" PRId64 " (%#" PRIx64 ")", text, seen,
		 seen, expected, expected);
	suite_fail(file, line, message);
}

void suite_skip(const char *reason)
{
	printf("SKIPPED: %s\n", reason);
	exit(EXIT_SKIPPED);
}

static bool is_chosen(const char *name, int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (!strcmp(argv[i], name))
			return true;
	return argc == 1;
}

int main(int argc, char **argv)
{
	CU_pSuite suite;
	bool passed;

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (CU_initialize_registry() != CUE_SUCCESS)
		return EXIT_FAILURE;
	suite = CU_add_suite(program_invocation_short_name, NULL, NULL);
	for (int i = 0; i < test_count; i++)
		if (is_chosen(tests[i].name, argc, argv))
			CU_add_test(suite, tests[i].name, tests[i].run);
	CU_basic_set_mode(CU_BRM_VERBOSE);
	CU_basic_run_tests();
	passed = CU_get_number_of_tests_run() && !CU_get_number_of_failures();
	CU_cleanup_registry();
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

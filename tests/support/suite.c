#include "tests/support/suite.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	MAX_TESTS = 512,
	EXIT_SKIPPED = 77
};

static struct {
	const char *name;
	void (*run)(void);
} tests[MAX_TESTS];
static int test_count;

static pid_t runner;
static FILE *skips; /* a line for each, printed last, where the tally looks for them */
static bool has_skipped;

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

static _Noreturn void skip(const char *mark, const char *reason)
{
	/* Elsewhere the test would go on, and nobody would learn of the skip. */
	if (gettid() != runner)
		suite_fail(__FILE__, __LINE__, "only the test's own thread may skip");
	printf("SKIPPED: %s\n", reason);
	fprintf(skips, "SKIP%s: %s: %s\n", mark, CU_get_current_test()->pName, reason);
	has_skipped = true;
	longjmp(*CU_get_current_test()->pJumpBuf, 1);
}

void suite_skip(const char *reason)
{
	skip("", reason);
}

const char *suite_need_shared(const char *name)
{
	const char *folder = getenv("UROCE_SHARED_DIR");
	char text[PATH_MAX];

	snprintf(text, sizeof(text), "%s/%s", folder ? folder : "", name);
	if (folder && !access(text, F_OK))
		return folder;
	snprintf(text, sizeof(text), "$UROCE_SHARED_DIR has no %s", name);
	skip(" [shared]", text);
}

static void announce(CU_pTest test, CU_pSuite suite)
{
	has_skipped = false;
	printf("  Test: %s ...", test->pName);
}

static void report(CU_pTest test, CU_pSuite suite, CU_pFailureRecord failure)
{
	if (failure)
		puts("FAILED");
	else if (!has_skipped)
		puts("passed");
	for (; failure; failure = failure->pNext)
		printf("    %s:%u  - %s\n", failure->strFileName, failure->uiLineNumber,
		       failure->strCondition);
}

/* An exit(0) in mid-test would pass for success, whatever failed before or was still to run. */
static void refuse_early_exit(void)
{
	if (getpid() != runner || !CU_is_test_running())
		return;
	puts("FAILED: the program exits in mid-test");
	_exit(EXIT_FAILURE);
}

static bool is_chosen(const char *name, int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (!strcmp(argv[i], name))
			return true;
	return argc == 1;
}

static void add_chosen_tests(int argc, char **argv)
{
	CU_pSuite suite = CU_add_suite(program_invocation_short_name, NULL, NULL);

	for (int i = 0; i < test_count; i++)
		if (is_chosen(tests[i].name, argc, argv) &&
		    !CU_add_test(suite, tests[i].name, tests[i].run))
			errx(EXIT_FAILURE, "cannot add the test %s", tests[i].name);
	for (int i = 1; i < argc; i++)
		if (!CU_get_test(suite, argv[i]))
			errx(EXIT_FAILURE, "there is no test %s", argv[i]);
}

int main(int argc, char **argv)
{
	char *skipped;
	size_t skipped_length;
	int status;

	setvbuf(stdout, NULL, _IOLBF, 0);
	runner = getpid();
	skips = open_memstream(&skipped, &skipped_length);
	if (!skips || atexit(refuse_early_exit) || CU_initialize_registry() != CUE_SUCCESS)
		return EXIT_FAILURE;
	add_chosen_tests(argc, argv);
	CU_set_test_start_handler(announce);
	CU_set_test_complete_handler(report);
	CU_run_all_tests();
	CU_print_run_results(stdout);
	fclose(skips);
	printf("\n%s", skipped);
	if (!CU_get_number_of_tests_run() || CU_get_number_of_failures())
		status = EXIT_FAILURE;
	else
		status = skipped_length ? EXIT_SKIPPED : EXIT_SUCCESS;
	free(skipped);
	CU_cleanup_registry();
	return status;
}

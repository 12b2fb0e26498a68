#include "tests/sim/seeds.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Made ahead of time, so that a signal handler can print it. */
static char repeat_hint[512];

static void print_hint(void)
{
	if (write(STDERR_FILENO, repeat_hint, strlen(repeat_hint)) < 0)
		_exit(EXIT_FAILURE);
}

static void crash(int number)
{
	print_hint();
	_exit(128 + number);
}

/* Only there in a sanitized build. */
void __sanitizer_set_death_callback(void (*callback)(void)) __attribute__((weak));

static void catch_crashes(void)
{
	struct sigaction action = { .sa_handler = crash };

	/* SIGTERM is how a hang ends. */
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGABRT, &action, NULL);
	if (__sanitizer_set_death_callback)
		__sanitizer_set_death_callback(print_hint);
	else
		sigaction(SIGSEGV, &action, NULL);
}

void fail(const char *format, ...)
{
	va_list arguments;

	fflush(stdout);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	print_hint();
	_exit(EXIT_FAILURE);
}

static void run_seed(uint64_t seed, bool is_verbose)
{
	snprintf(repeat_hint, sizeof(repeat_hint),
		 "seed %" PRIu64 " failed. Repeat it with: %s --seed %" PRIu64 "\n", seed,
		 program_invocation_name, seed);
	simulate(seed, is_verbose);
}

static bool parse_number(const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 10);
	return *text >= '0' && *text <= '9' && !*end && !errno;
}

int main(int argc, char **argv)
{
	bool is_single = argc == 3 && !strcmp(argv[1], "--seed");
	bool is_many = argc == 3 && !strcmp(argv[1], "--seeds");
	uint64_t number;

	if (!(is_single || is_many) || !parse_number(argv[2], &number)) {
		fputs("--seeds N   runs seeds 1 to N\n--seed S    runs one, with a trace\n",
		      stderr);
		return 2;
	}
	catch_crashes();
	if (is_single)
		run_seed(number, true);
	for (uint64_t done = 0; is_many && done < number; done++)
		run_seed(done + 1, false);
	repeat_hint[0] = '\0';
	print_totals(is_single ? 1 : number);
	return EXIT_SUCCESS;
}

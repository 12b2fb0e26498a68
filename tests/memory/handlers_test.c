/* Protected pages are served whatever the program has done to its handlers and signal masks. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/memory/probe.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum {
	/* The device's thread may make some of the copies, and its mask is not at stake. */
	ROUNDS = 100,
};

static struct probe probe;
static jmp_buf way_out;

static void protect(int protection)
{
	CHECK_EQUAL(mprotect(probe.memory, PROBED, protection), 0);
}

/* As distributed shared memory does. */
static void fetch_page(int number)
{
	probe_write(&probe, 0, IBV_WC_SUCCESS);
	protect(PROT_READ | PROT_WRITE);
}

static void leave(int number)
{
	longjmp(way_out, 1);
}

static void handle(int number, void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler };

	sigfillset(&action.sa_mask);
	CHECK_EQUAL(sigaction(number, &action, NULL), 0);
}

static void in_fault_handler(void)
{
	handle(SIGSEGV, fetch_page);
	(void)*(volatile uint8_t *)probe.memory;
}

static void in_other_handler(void)
{
	handle(SIGUSR1, fetch_page);
	kill(getpid(), SIGUSR1);
}

static void after_longjmp(void)
{
	handle(SIGUSR1, leave);
	if (!setjmp(way_out))
		kill(getpid(), SIGUSR1);
	fetch_page(0);
}

static void after_sighold(void)
{
	CHECK_EQUAL(sighold(SIGSEGV), 0);
	fetch_page(0);
}

static void after_sigset(void)
{
	CHECK(sigset(SIGSEGV, _exit) != SIG_ERR);
	fetch_page(0);
}

static void after_ssignal(void)
{
	CHECK(ssignal(SIGSEGV, _exit) != SIG_ERR);
	fetch_page(0);
}

static const struct setting {
	const char *name;
	void (*fetch)(void);
} settings[] = { { "in_fault_handler", in_fault_handler }, { "in_other_handler", in_other_handler },
		 { "after_longjmp", after_longjmp },	   { "after_sighold", after_sighold },
		 { "after_sigset", after_sigset },	   { "after_ssignal", after_ssignal } };

static void fetch_often(int line, const void *setting)
{
	sigset_t none;

	sigemptyset(&none);
	probe = probe_register(
		mmap(NULL, PROBED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		PROBED);
	for (int round = 0; round < ROUNDS; round++) {
		sigprocmask(SIG_SETMASK, &none, NULL);
		probe_write(&probe, 0, IBV_WC_SUCCESS);
		fill_pattern(probe.memory, PROBED, OLD);
		protect(PROT_NONE);
		((const struct setting *)setting)->fetch();
		CHECK(holds_pattern(probe.memory, PROBED, WRITTEN, 0));
	}
}

CASES(protected_page_is_written, settings)
{
	CHECK_EQUAL(child_wait(child_start(fetch_often, row)), 0);
}

/* Real agents, on loopback. Each device has a port of its own, so no test meets another's agent. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "provider/ipc/agent_client.h"
#include "provider/os/clock.h"
#include "tests/support/suite.h"
#include "transport/base/address.h"

#define PATIENCE (30 * SECOND)

#define AWAIT(condition) \
	do { \
		uint64_t await_end = clock_now() + PATIENCE; \
\
		while (!(condition)) { \
			if (clock_now() > await_end) \
				suite_fail(__FILE__, __LINE__, "never: " #condition); \
			clock_nap(MILLISECOND); \
		} \
	} while (0)

struct member {
	struct agent_session session;
	struct slot_grant grant;
};

/* `second` may be NULL. */
struct settings new_device(const char *first, const char *second);
struct member join(const struct settings *settings);
void leave(struct member *member);

/* Returns the error of a join that must fail, and whose complaint must hold `words`. */
int refused_join(const struct settings *settings, const char *words);

pid_t agent_pid(const struct member *member);
bool is_gone(pid_t pid);
bool is_readable(int fd);
int exit_status_of(pid_t child);

/*
 * The ledger: a small file that all processes of one run map. It brings them the fault rules, and
 * takes what happened back to the `uroce run` that waits for them.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define MAX_RULES 32
#define RULE_TEXT_SIZE 256

struct ledger_rule {
	_Atomic uint64_t matched; /* times that its conditions were met */
	_Atomic uint64_t fired;
	char text[RULE_TEXT_SIZE];
};

struct ledger {
	/* Of --strict. Any at all make the run fail. */
	_Atomic uint64_t findings;
	/* For the agent, which loses the run's CM messages meanwhile. */
	_Atomic uint64_t port_down_until;
	uint64_t seed;
	uint32_t rule_count;
	struct ledger_rule rules[MAX_RULES];
};

/* Both return 0 or a negative errno. */
int ledger_create(const char *path, const struct ledger *contents);
int ledger_open(const char *path, struct ledger **ledger);

void ledger_close(struct ledger *ledger);

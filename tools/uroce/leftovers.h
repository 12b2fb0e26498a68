/*
 * Keeps the private directory small. An *item* is a sysfs tree or a ledger. Beside it lie files
 * whose names are its own and a suffix: counter totals, drafts, and *leases* that name its users.
 */
#pragma once

#define LEDGER_PREFIX "ledger-"

enum user {
	USER_PROGRAM, /* this process, once it has become the program */
	USER_SHELL,   /* whoever reads what `uroce env` prints */
};

/* Call it before making the item. It also removes items that nobody uses, if there are many. */
void leftovers_lease(const char *folder, const char *item, enum user user);

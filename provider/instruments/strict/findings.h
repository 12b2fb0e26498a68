/*
 * Naming a finding's place takes the loader's lock and a run of addr2line. So a finding waits here
 * until the device's lock has been let go, and no packet waits for it.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "provider/instruments/common/site.h"

#define FINDING_PREFIX "uroce: strict: "

extern atomic_uint findings_unprinted;

/* Will print `line`, then the site as by line_add_site, then `fix`, which may be NULL. */
void findings_add(const struct line *line, const char *what, const struct site *site,
		  const char *fix);

/* The same for a note. One that is not shown goes only to the run's report. */
void findings_add_note(const struct line *line, const char *what, const struct site *site,
		       bool is_shown);

/* From now on, what is printed also goes to the ledger at `path`. It outlives any one NIC. */
void findings_open_ledger(const char *path);

/* Puts a line that begins with FINDING_PREFIX in the ledger. */
void findings_record(const struct line *line);

/* Has this thread's next findings_print wait for other threads' findings too. */
void findings_claim(void);

/*
 * Without the device's lock. A verb prints before it returns, to keep the program's order. It does
 * not wait for the findings of the program's other threads, unless it has one of its own.
 */
void findings_print(void);

/* In a forked child: they are the parent's. */
void findings_forget(void);

/* --report: what became of a run, as JUnit if the file's name ends in .xml, and else as JSON. */
#pragma once

#include "tools/uroce/options.h"

/* Empties the file, so that a bad name is known before the run and no old report outlives it. */
int run_report_start(const char *path, struct complaint *complaint);

/* `status` is the program's, from wait(). Returns 0, or a negative errno with the complaint. */
int run_report_write(const char *path, const struct ledger *ledger, int status,
		     struct complaint *complaint);

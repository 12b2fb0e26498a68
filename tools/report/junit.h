/* A JUnit XML report of one suite. */
#pragma once

#include <stdio.h>

#include "provider/text/complaint.h"

enum junit_outcome {
	JUNIT_PASSED,
	JUNIT_FAILED,
	JUNIT_SKIPPED,
	JUNIT_OUTCOMES,
};

struct junit {
	FILE *file, *cases; /* the cases wait in memory, since their totals come first */
	char *text;
	size_t length;
	const char *path, *suite;
	unsigned int counts[JUNIT_OUTCOMES];
};

/* With no path, the other calls do nothing. Returns 0, or a negative errno with the complaint. */
int junit_open(struct junit *junit, const char *path, const char *suite,
	       struct complaint *complaint);

/* `message` is one line; `details` may be NULL. */
void junit_add(struct junit *junit, const char *name, enum junit_outcome outcome,
	       const char *message, const char *details);

int junit_close(struct junit *junit, struct complaint *complaint);

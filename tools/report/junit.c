#include "tools/report/junit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/report/markup.h"

static int cannot_write(const struct junit *junit, struct complaint *complaint)
{
	return complain(complaint, -EIO, "cannot write %.200s: %s", junit->path, strerror(errno));
}

int junit_open(struct junit *junit, const char *path, const char *suite,
	       struct complaint *complaint)
{
	*junit = (struct junit){ .path = path, .suite = suite };
	if (!path)
		return 0;
	junit->file = fopen(path, "we");
	if (!junit->file)
		return cannot_write(junit, complaint);
	junit->cases = open_memstream(&junit->text, &junit->length);
	if (junit->cases)
		return 0;
	fclose(junit->file);
	return cannot_write(junit, complaint);
}

void junit_add(struct junit *junit, const char *name, enum junit_outcome outcome,
	       const char *message, const char *details)
{
	static const char *const elements[] = { "system-out", "failure", "skipped" };
	FILE *cases = junit->cases;

	if (!junit->path)
		return;
	junit->counts[outcome]++;
	fputs("<testcase classname=\"", cases);
	put_markup(cases, junit->suite);
	fputs("\" name=\"", cases);
	put_markup(cases, name);
	fprintf(cases, "\"><%s", elements[outcome]);
	if (outcome != JUNIT_PASSED) {
		fputs(" message=\"", cases);
		put_markup(cases, message);
		putc('"', cases);
	}
	putc('>', cases);
	put_markup(cases, details ? details : "");
	fprintf(cases, "</%s></testcase>\n", elements[outcome]);
}

int junit_close(struct junit *junit, struct complaint *complaint)
{
	const unsigned int *counts = junit->counts;
	int failed;

	if (!junit->path)
		return 0;
	failed = fclose(junit->cases);
	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"", junit->file);
	put_markup(junit->file, junit->suite);
	fprintf(junit->file, "\" tests=\"%u\" failures=\"%u\" skipped=\"%u\">\n%s</testsuite>\n",
		counts[JUNIT_PASSED] + counts[JUNIT_FAILED] + counts[JUNIT_SKIPPED],
		counts[JUNIT_FAILED], counts[JUNIT_SKIPPED], failed ? "" : junit->text);
	free(junit->text);
	failed |= ferror(junit->file);
	return fclose(junit->file) || failed ? cannot_write(junit, complaint) : 0;
}

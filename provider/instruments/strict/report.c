/* Prints each finding once for each place in the program, and counts the rest. */
#include "provider/instruments/strict/checks.h"
#include "provider/instruments/strict/findings.h"
#include "provider/ipc/ledger.h"

#define CHECK_ROW(constant, name, deed, fix) [CHECK_##constant] = { name, deed, fix },
static const struct {
	const char *name, *deed, *fix;
} checks[] = { CHECKS(CHECK_ROW) };

static struct finding *find_alike(struct strict *strict, enum check check, const struct site *site)
{
	struct finding *same_check = NULL;

	for (unsigned int i = 0; i < strict->finding_count; i++) {
		if (strict->findings[i].check != check)
			continue;
		same_check = &strict->findings[i];
		if (!memcmp(&same_check->site, site, sizeof(*site)))
			return same_check;
	}
	/* The last places are kept for checks that have yet to be heard. */
	return strict->finding_count < REMEMBERED_FINDINGS - ARRAY_SIZE(checks) ? NULL : same_check;
}

void report(struct strict *strict, enum check check, const struct site *site,
	    const struct line *line)
{
	struct finding *alike = find_alike(strict, check, site);
	struct line whole = { 0 };

	if (strict->ledger)
		strict->ledger->findings++;
	if (alike) {
		alike->repeats++;
		return;
	}
	strict->findings[strict->finding_count++] = (struct finding){ check, *site };
	line_add(&whole, "uroce: strict: %s: %s", checks[check].name, line->text);
	findings_add(&whole, checks[check].deed, site, checks[check].fix);
}

void report_repeats(struct strict *strict)
{
	for (unsigned int i = 0; i < strict->finding_count; i++) {
		struct finding *finding = &strict->findings[i];
		struct line line = { 0 };

		if (!finding->repeats)
			continue;
		line_add(&line, "uroce: strict: %s: %" PRIu64 " more like this.",
			 checks[finding->check].name, finding->repeats);
		findings_add(&line, checks[finding->check].deed, &finding->site, NULL);
		finding->repeats = 0;
	}
}

/* Prints explanations on stderr: each once, and later the number of those like it. */
#include "provider/instruments/explain/explainer.h"

static void print(const struct explainer *explainer, const char *text)
{
	const struct settings *settings = nic_settings(nic_of(explainer));
	struct line line = { 0 };

	/* Limits and QP numbers are each NIC's own, so any but the first is named. */
	if (settings->index)
		line_add(&line, "uroce: %s: %s", settings->name, text);
	else
		line_add(&line, "uroce: %s", text);
	if (!settings->quiet)
		line_say(&line);
}

static void print_summary(struct repeats *repeats, const struct repeat *repeat,
			  unsigned long long count)
{
	const struct explainer *explainer = container_of(repeats, struct explainer, repeats);
	struct line line = { 0 };

	line_add(&line, MORE_LIKE_THIS ": %s", count, repeat->gist);
	if (nic_state(nic_of(explainer)) != NIC_INHERITED)
		print(explainer, line.text);
}

void explain(struct explainer *explainer, uint64_t signature, const struct line *line)
{
	if (repeats_add(&explainer->repeats, signature, line->text, print_summary))
		print(explainer, line->text);
}

void explain_repeats(struct explainer *explainer)
{
	repeats_sum_up(&explainer->repeats, print_summary);
}

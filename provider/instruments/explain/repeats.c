/* Prints each explanation once, and counts those like it. */
#include <ctype.h>
#include <inttypes.h>
#include <unistd.h>

#include "provider/instruments/explain/explainer.h"

static void print(const struct explainer *explainer, const char *text)
{
	struct line line = { 0 };

	line_add(&line, "uroce: %s", text);
	if (!nic_settings(nic_of(explainer))->quiet)
		line_say(&line);
}

static void tell_count(const struct explainer *explainer, struct repeat *repeat)
{
	struct line line = { 0 };

	if (repeat->count && nic_state(nic_of(explainer)) != NIC_INHERITED) {
		line_add(&line, "%" PRIu64 " more like this: %s", repeat->count, repeat->gist);
		print(explainer, line.text);
	}
	repeat->count = 0;
}

static size_t remembered(const struct explainer *explainer)
{
	return min_u64(explainer->repeat_count, REMEMBERED_REPEATS);
}

bool counts_as_repeat(struct explainer *explainer, uint64_t signature)
{
	for (size_t i = 0; i < remembered(explainer); i++) {
		if (explainer->repeats[i].signature == signature) {
			explainer->repeats[i].count++;
			return true;
		}
	}
	return false;
}

void explain(struct explainer *explainer, uint64_t signature, const struct line *line)
{
	const char *end = strstr(line->text, ". ");
	struct repeat *repeat;

	if (counts_as_repeat(explainer, signature))
		return;
	repeat = &explainer->repeats[explainer->repeat_count++ % REMEMBERED_REPEATS];
	tell_count(explainer, repeat);
	print(explainer, line->text);
	*repeat = (struct repeat){ signature };
	memcpy(repeat->gist, line->text,
	       min_u64(end ? (size_t)(end - line->text) : line->length, sizeof(repeat->gist) - 1));
}

void explain_repeats(struct explainer *explainer)
{
	for (size_t i = 0; i < remembered(explainer); i++)
		tell_count(explainer, &explainer->repeats[i]);
}

uint64_t signature_of_words(const struct line *line)
{
	uint64_t signature = 0;

	for (const char *word = line->text; *word; word += strspn(word, " ")) {
		size_t length = strcspn(word, " ");
		bool is_value = strcspn(word, "0123456789") < length;
		bool may_be_unit = length <= 2 && islower((unsigned char)*word);

		for (size_t i = 0; i < length && !is_value && !may_be_unit; i++)
			signature = hash_mix(signature, (unsigned char)word[i]);
		word += length;
	}
	return signature;
}

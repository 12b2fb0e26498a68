#include "provider/text/repeats.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "transport/base/hash.h"
#include "transport/base/util.h"

/* Set in every stored signature, so that 0 marks a free entry. */
#define IN_USE (UINT64_C(1) << 63)

uint64_t signature_of_words(uint64_t signature, const char *text)
{
	for (const char *word = text; *word; word += strspn(word, " ")) {
		size_t length = strcspn(word, " ");
		bool is_value = strcspn(word, "0123456789") < length;
		bool may_be_unit = length <= 2 && islower((unsigned char)*word);

		for (size_t i = 0; i < length && !is_value && !may_be_unit; i++)
			signature = hash_mix(signature, (unsigned char)word[i]);
		word += length;
	}
	return signature;
}

bool repeats_count(struct repeats *repeats, uint64_t signature)
{
	for (size_t i = 0; i < REMEMBERED_REPEATS && repeats->all[i].signature; i++) {
		if (repeats->all[i].signature == (signature | IN_USE)) {
			repeats->all[i].count++;
			return true;
		}
	}
	return false;
}

static void sum_up(struct repeats *repeats, struct repeat *repeat, summary_printer *print)
{
	/* Reading first keeps the pages of an unused table clean. */
	unsigned long long count = repeat->count ? atomic_exchange(&repeat->count, 0) : 0;

	if (count && repeat->pid == getpid())
		print(repeats, repeat, count);
}

static struct repeat *describe(struct repeat *repeat, const char *text)
{
	const char *end = strstr(text, ". ");
	size_t length =
		min_u64(end ? (size_t)(end - text) : strlen(text), sizeof(repeat->gist) - 1);

	memcpy(repeat->gist, text, length);
	repeat->gist[length] = '\0';
	repeat->pid = getpid();
	return repeat;
}

struct repeat *repeats_add(struct repeats *repeats, uint64_t signature, const char *text,
			   summary_printer *print)
{
	struct repeat *repeat;

	signature |= IN_USE;
	for (repeat = repeats->all; repeat < repeats->all + REMEMBERED_REPEATS; repeat++) {
		uint64_t found = repeat->signature;

		if (!found &&
		    atomic_compare_exchange_strong(&repeat->signature, &found, signature)) {
			repeats->added++;
			return describe(repeat, text);
		}
		if (found == signature) {
			repeat->count++;
			return NULL;
		}
	}
	repeat = &repeats->all[repeats->added++ % REMEMBERED_REPEATS];
	sum_up(repeats, repeat, print);
	repeat->signature = signature;
	return describe(repeat, text);
}

void repeats_sum_up(struct repeats *repeats, summary_printer *print)
{
	for (size_t i = 0; i < REMEMBERED_REPEATS; i++)
		sum_up(repeats, &repeats->all[i], print);
}

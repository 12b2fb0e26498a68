/*
 * Lets a message be printed once, and counts those like it for a summary. It takes no lock, since
 * in the preload a fork or a signal handler could find one held. All zeros is an empty table.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define REMEMBERED_REPEATS 128
/* A printf format, for the count. */
#define MORE_LIKE_THIS "%llu more like this"

struct repeat {
	_Atomic uint64_t signature; /* equal for messages that are alike */
	atomic_ullong count;	    /* not printed, and not yet summed up */
	atomic_int pid;		    /* that printed it: a forked child does not sum it up */
	char gist[128];		    /* the message's first sentence */
};

struct repeats {
	struct repeat all[REMEMBERED_REPEATS];
	atomic_uint added;
};

typedef void summary_printer(struct repeats *repeats, const struct repeat *repeat,
			     unsigned long long count);

/* Folds the words of `text` into `signature`, but not its numbers or their units. */
uint64_t signature_of_words(uint64_t signature, const char *text);

/* Counts one more and returns true, if the signature is in the table. */
bool repeats_count(struct repeats *repeats, uint64_t signature);

/*
 * Returns a new entry if the caller should print the message, or NULL if it was counted. A full
 * table sums up and forgets its oldest entry.
 */
struct repeat *repeats_add(struct repeats *repeats, uint64_t signature, const char *text,
			   summary_printer *print);

/* Prints each count that is not zero, and resets it. */
void repeats_sum_up(struct repeats *repeats, summary_printer *print);

/* Says on stderr why things fail. It works from the engine's causes, and never from cases. */
#pragma once

#include "provider/text/line.h"
#include "transport/engine/qp.h"

#define REMEMBERED_REPEATS 128
#define REMEMBERED_DEATHS 64
#define REMEMBERED_KNOCKS 64
/* How long a wait must last before it is spoken of. */
#define LONG_STALL (2 * SECOND)

struct device;

/* A QP number or a key that was in use. */
struct death {
	uint32_t number;
	bool is_key;
	uint64_t time;
};

/* A request from afar that is dropped each time it is sent. */
struct knock {
	uint32_t dest_qp, psn, latest_psn, tries;
	uint64_t time;
};

struct explainer {
	struct repeat {
		uint64_t signature, count;
		char gist[128];
	} repeats[REMEMBERED_REPEATS];
	unsigned int repeat_count;
	struct death deaths[REMEMBERED_DEATHS];
	unsigned int death_count;
	struct knock knocks[REMEMBERED_KNOCKS];
	uint64_t last_evidence, last_signature; /* spare a flood the work of wording each */
	bool is_probing;     /* the last QP was destroyed unused, so limits are being tried out */
	uint64_t next_watch; /* when CQs are due to be looked at, or NEVER */
};

/* All of these need the device's lock. */

void explain_event(struct device *device, const struct event *event);

/* Prints "uroce: " and the line, unless one with that signature has been printed. */
void explain(struct device *device, uint64_t signature, const struct line *line);

/* Two failures are alike if their explanations differ only in their numbers. */
uint64_t signature_of_words(const struct line *line);

/* Counts one more with that signature, if one has been printed. */
bool counts_as_repeat(struct explainer *explainer, uint64_t signature);

/* Tells how often explanations were held back as repeats. */
void explain_repeats(struct device *device);

void explainer_note_qp_destroyed(struct device *device, const struct qp *qp);
void explainer_note_key_destroyed(struct device *device, uint32_t key);

/* Returns NULL unless it was destroyed lately. A key counts by its id. */
const struct death *explainer_find_death(const struct device *device, uint32_t number, bool is_key);

/* For signatures. */
static inline uint64_t mix(uint64_t signature, uint64_t value)
{
	return (signature ^ value) * UINT64_C(0x100000001b3) + 1;
}

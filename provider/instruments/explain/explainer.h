/* Says on stderr why things fail. It works from the engine's causes, and never from cases. */
#pragma once

#include "provider/nic/instrument.h"
#include "provider/text/names.h"
#include "transport/base/address.h"
#include "transport/base/hash.h"

#define REMEMBERED_REPEATS 128
#define REMEMBERED_DEATHS 64
#define REMEMBERED_KNOCKS 64
/* How long a wait must last before it is spoken of. */
#define LONG_STALL (2 * SECOND)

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
	struct instrument instrument;
	struct in6_addr gids[MAX_GIDS];
	struct repeat {
		uint64_t signature, count;
		char gist[128];
	} repeats[REMEMBERED_REPEATS];
	unsigned int repeat_count;
	struct death deaths[REMEMBERED_DEATHS];
	unsigned int death_count;
	struct knock knocks[REMEMBERED_KNOCKS];
	uint64_t last_evidence, last_signature; /* spare a flood the work of wording each */
	bool is_probing; /* the last QP was destroyed unused, so limits are being tried out */
	struct list suspect_cqs;
};

/* What is kept with each CQ, to tell when the program sleeps on completions that wake nobody. */
struct suspect_cq {
	struct list link;
	struct object *cq;
	uint64_t armed_at;
};

struct explained_mr {
	bool was_explained; /* that its pages were given up */
};

static inline struct explainer *explainer_of(struct instrument *instrument)
{
	return container_of(instrument, struct explainer, instrument);
}

static inline struct nic *nic_of(const struct explainer *explainer)
{
	return explainer->instrument.nic;
}

static inline const struct engine *engine_of(const struct explainer *explainer)
{
	return nic_engine(nic_of(explainer));
}

/* All of these need the NIC's lock. */

void explain_event(struct explainer *explainer, const struct event *event);

/* Prints "uroce: " and the line, unless one with that signature has been printed. */
void explain(struct explainer *explainer, uint64_t signature, const struct line *line);

/* Two failures are alike if their explanations differ only in their numbers. */
uint64_t signature_of_words(const struct line *line);

/* Counts one more with that signature, if one has been printed. */
bool counts_as_repeat(struct explainer *explainer, uint64_t signature);

/* Tells how often explanations were held back as repeats. */
void explain_repeats(struct explainer *explainer);

void explainer_note_qp_destroyed(struct explainer *explainer, uint32_t qpn);
void explainer_note_key_destroyed(struct explainer *explainer, uint32_t key);

/* Returns NULL unless it was destroyed lately. A key counts by its id. */
const struct death *explainer_find_death(const struct explainer *explainer, uint32_t number,
					 bool is_key);

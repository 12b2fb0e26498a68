/* The QP numbers and keys that were in use lately, to tell a stale one from a wrong one. */
#include "provider/instruments/explain/explainer.h"
#include "provider/os/clock.h"

static void note_death(struct explainer *explainer, uint32_t number, bool is_key)
{
	explainer->deaths[explainer->death_count++ % REMEMBERED_DEATHS] =
		(struct death){ number, is_key, clock_now() };
}

void explainer_note_qp_destroyed(struct explainer *explainer, uint32_t qpn)
{
	note_death(explainer, qpn, false);
}

void explainer_note_key_destroyed(struct explainer *explainer, uint32_t key)
{
	note_death(explainer, key_id(key), true);
}

const struct death *explainer_find_death(const struct explainer *explainer, uint32_t number,
					 bool is_key)
{
	for (int i = 0; i < REMEMBERED_DEATHS; i++) {
		const struct death *death = &explainer->deaths[i];

		if (death->time && death->is_key == is_key &&
		    death->number == (is_key ? key_id(number) : number))
			return death;
	}
	return NULL;
}

/* The QP numbers and keys that were in use lately, to tell a stale one from a wrong one. */
#include "provider/os/clock.h"
#include "provider/verbs/device.h"

static void note_death(struct device *device, uint32_t number, bool is_key)
{
	struct explainer *explainer = &device->explainer;

	explainer->deaths[explainer->death_count++ % REMEMBERED_DEATHS] =
		(struct death){ number, is_key, clock_now() };
}

void explainer_note_qp_destroyed(struct device *device, const struct qp *qp)
{
	device->explainer.is_probing = qp_state(qp) == IBV_QPS_RESET;
	note_death(device, qp_number(qp), false);
}

void explainer_note_key_destroyed(struct device *device, uint32_t key)
{
	note_death(device, key >> KEY_ID_SHIFT, true);
}

const struct death *explainer_find_death(const struct device *device, uint32_t number, bool is_key)
{
	for (int i = 0; i < REMEMBERED_DEATHS; i++) {
		const struct death *death = &device->explainer.deaths[i];

		if (death->time && death->is_key == is_key &&
		    death->number == (is_key ? number >> KEY_ID_SHIFT : number))
			return death;
	}
	return NULL;
}

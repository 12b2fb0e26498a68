/* The rounds, and where they meet the NIC. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "provider/instruments/waits/state.h"
#include "provider/os/clock.h"

/* Between rounds on an idle NIC that has completions unpolled, or a connection that may end. */
#define IDLE_PERIOD (5 * SECOND)
/* A program that has done without its flushes for so long does not want them. */
#define FLUSH_PATIENCE (60 * SECOND)
#define EAGER_ROUNDS 8

#define SIGNS_OF_LIFE (BIT(EVENT_COMPLETED) | BIT(EVENT_STATE_CHANGED) | TROUBLE_EVENTS)

static struct connections *connections;

static struct waits *waits_of(struct instrument *instrument)
{
	return container_of(instrument, struct waits, instrument);
}

/* What has lasted long, and was no mistake at first, is looked at less often. */
static bool is_due(unsigned int rounds)
{
	return rounds >= LONG_WAIT && (rounds < EAGER_ROUNDS || rounds % EAGER_ROUNDS == 0);
}

/* Returns whether it has been polled. */
static bool count_round(struct watched_cq *cq)
{
	struct cq_view view = cq_view(cq->object->cq);
	unsigned int polls = cq->object->poll_results;

	cq->object->poll_results = 0;
	cq->users = (struct cq_users){ 0 };
	cq->was_ever_polled |= polls != 0;
	cq->neglected = !polls && view.count && !view.has_overrun ? cq->neglected + 1 : 0;
	cq->starved = polls == POLLED_NOTHING ? cq->starved + 1 : 0;
	return polls;
}

/* This and the next two return whether later rounds may find more, even on an idle NIC. */
static bool look_at_cqs(struct round *round)
{
	bool any_neglected = false, any_unknown = false, any_starved = false;

	list_for_each(node, &round->waits->cqs) {
		struct watched_cq *cq = container_of(node, struct watched_cq, link);

		any_starved |= cq->starved >= LONG_WAIT;
		if (!cq->neglected || cq->was_explained)
			continue;
		any_neglected = true;
		if (!is_due(cq->neglected))
			continue;
		any_unknown |= !cq->was_ever_polled;
		check_neglected_cq(round, cq);
	}
	if (any_starved && any_unknown)
		check_starved_cqs(round);
	return any_neglected;
}

static bool look_at_connections(struct round *round)
{
	const struct connections *all = round->waits->connections;
	bool any = false;

	for (size_t i = 0; all && all->is_used && i < CONNECTION_PLACES; i++) {
		uint32_t qpn = all->places[i].qpn;
		uint64_t ended_at = all->places[i].ended_at;

		if (!qpn || (ended_at && round->now > ended_at + FLUSH_PATIENCE))
			continue;
		any = true;
		if (ended_at && round->now > ended_at + (LONG_WAIT - 1) * SECOND)
			check_ended_connection(round, qpn, ended_at);
	}
	return any;
}

static bool look_at_async_events(struct round *round)
{
	struct waits *waits = round->waits;
	const struct client *last = NULL;
	bool any_unread = false;

	list_for_each(node, &waits->cqs) {
		const struct client *client =
			container_of(node, struct watched_cq, link)->object->client;

		if (client != last && unread_events(&client->async_events)) {
			any_unread = true;
			if (is_due(waits->async_rounds + 1) && !waits->has_explained_async)
				check_async_events(round, client);
		}
		last = client;
	}
	waits->async_rounds = any_unread ? waits->async_rounds + 1 : 0;
	/* Many programs never read these. */
	return any_unread && waits->async_rounds < EAGER_ROUNDS;
}

static void expire(struct instrument *self, uint64_t now)
{
	struct waits *waits = waits_of(self);
	struct round round = { waits, now };
	bool may_find_more;

	waits->idle_rounds++;
	list_for_each(node, &waits->cqs)
		if (count_round(container_of(node, struct watched_cq, link)))
			waits->idle_rounds = 0;
	may_find_more = look_at_cqs(&round);
	may_find_more |= look_at_connections(&round);
	may_find_more |= look_at_async_events(&round);
	/* Only the first sign of life after each round is heard, which spares the data path. */
	instrument_want(self, SIGNS_OF_LIFE);
	if (waits->idle_rounds <= LONG_WAIT)
		instrument_set_alarm(self, now + SECOND);
	else if (may_find_more)
		instrument_set_alarm(self, now + IDLE_PERIOD);
}

static void notice(struct observer *observer, const struct event *event)
{
	struct instrument *self = container_of(observer, struct instrument, observer);

	if (event->kind == EVENT_DROPPED && event->fault.cause == CAUSE_NO_RECEIVE)
		check_rnr_timer(waits_of(self), event);
	if (observer->wanted != SIGNS_OF_LIFE)
		return;
	waits_of(self)->idle_rounds = 0;
	instrument_want(self, BIT(EVENT_DROPPED));
	instrument_set_alarm(self, clock_now() + SECOND);
}

static void created(struct instrument *self, struct object *object)
{
	if (object->type->kind == OBJECT_CQ) {
		struct watched_cq *cq = object_state(self, object);

		cq->object = object;
		list_append(&waits_of(self)->cqs, &cq->link);
	}
}

static void destroyed(struct instrument *self, struct object *object)
{
	if (object->type->kind == OBJECT_CQ)
		list_remove(&((struct watched_cq *)object_state(self, object))->link);
}

static void detach(struct instrument *self)
{
	free(waits_of(self));
}

static bool is_served_by_rdma_cm(const struct nic *nic)
{
	struct settings first;

	return !settings_of_nic_at(0, &first) && !strcmp(first.name, nic_settings(nic)->name);
}

static int attach(struct assembly *assembly)
{
	static const struct instrument_hooks hooks = {
		.created = created, .destroyed = destroyed, .expire = expire, .detach = detach
	};
	struct waits *waits;

	if (nic_settings(assembly->nic)->quiet)
		return 0;
	waits = calloc(1, sizeof(*waits));
	if (!waits)
		return -ENOMEM;
	waits->instrument = (struct instrument){
		&hooks,
		{ SIGNS_OF_LIFE, notice },
		{ [OBJECT_CQ] = sizeof(struct watched_cq),
		  [OBJECT_QP] = sizeof(struct watched_qp) },
	};
	waits->connections = is_served_by_rdma_cm(assembly->nic) ? connections : NULL;
	list_init(&waits->cqs);
	nic_add_instrument(assembly->nic, &waits->instrument);
	return 0;
}

static bool load(void)
{
	connections = dlsym(RTLD_DEFAULT, CONNECTIONS_SYMBOL);
	return false;
}

const struct instrument_type waits_instrument = { attach, load };

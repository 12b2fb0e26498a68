/*
 * Explains waits in which nothing fails. It looks at the CQs once a second while the NIC is busy.
 * It counts those rounds and not time, so that a process that was stopped has not been waiting.
 */
#pragma once

#include "provider/instruments/waits/sleepers.h"
#include "provider/ipc/connections.h"
#include "provider/nic/instrument.h"

/* The rounds that make a wait long. */
#define LONG_WAIT 3

struct waits {
	struct instrument instrument;
	struct list cqs;
	struct connections *connections; /* or NULL, if rdma_cm does not serve this NIC */
	unsigned int idle_rounds;
	unsigned int async_rounds; /* in a row, with asynchronous events unread */
	bool has_explained_async;
};

/* What the QPs of a CQ say about it. */
struct cq_users {
	bool expects_completion; /* a request or a receive is outstanding */
	bool has_receives;
	bool has_live_qp; /* whose connection has not ended */
};

struct watched_cq {
	struct list link;
	struct object *object;
	/* Rounds in a row in which it held completions and was not polled; or was polled in vain.
	 */
	unsigned int neglected, starved;
	bool was_ever_polled, was_explained;
	struct cq_users users;
};

struct watched_qp {
	uint64_t rnr_time; /* that its RNR NAKs have made the peer wait */
	uint32_t rnr_messages, rnr_psn;
	bool was_explained;
};

/* What one round has found out. Each part is slow, so it waits until something is suspect. */
struct round {
	struct waits *waits;
	uint64_t now;
	bool knows_users;
	struct sleepers sleepers;
};

/* Each explains what it finds. */
void check_neglected_cq(struct round *round, struct watched_cq *cq);
void check_starved_cqs(struct round *round);
void check_ended_connection(struct round *round, uint32_t qpn, uint64_t ended_at);
void check_async_events(struct round *round, const struct client *client);
void check_rnr_timer(struct waits *waits, const struct event *event);

unsigned int unread_events(const struct event_queue *queue);

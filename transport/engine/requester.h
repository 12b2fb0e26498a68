/* Turns a connected QP's requests into packets. */
#pragma once

#include "transport/engine/scheduler.h"

/* A wait that goes on after this long is reported. */
#define LONG_WAIT (3 * SECOND)

void requester_start(struct qp *qp, uint32_t psn);

/* Takes up the QP's retry counts and lane. Nothing may be in flight. */
void requester_adopt_attributes(struct qp *qp);

/* Takes one from `budget` for each packet. */
enum turn requester_transmit(struct qp *qp, unsigned int *budget);

/* Makes the first unanswered PSN the next to send. Leaves the timer to the caller. */
void requester_go_back(struct qp *qp);

static inline uint64_t requester_in_flight(const struct qp *qp)
{
	return qp->requester.send_psn - qp->requester.unacked_psn;
}

static inline const struct recovery_ops *requester_rule(const struct qp *qp)
{
	return qp->lane->recovery.ops;
}

/* The ACK timeout, or NEVER. */
uint64_t requester_timeout(const struct qp *qp);

/* Starts the ACK timeout afresh if an answer is due, and otherwise stops it. */
void requester_restart_timer(struct qp *qp);

/* Sets the timer to the earliest deadline. The ACK timeout runs on. */
void requester_set_timer(struct qp *qp);

/* The same for any QP: nothing happens unless its ACK timeout is running. */
void requester_update_timer(struct qp *qp);

/* When the recovery rule's on_timer is due, or NEVER. */
uint64_t requester_rule_deadline(const struct qp *qp);

/* True if a wait this long ended only because the peer's process has yet to get to the request. */
bool requester_peer_is_slow(const struct qp *qp, uint64_t wait);

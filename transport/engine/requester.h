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

/* Makes the first unanswered PSN the next to send. */
void requester_go_back(struct qp *qp);

/* Adapt the window. */
void requester_note_loss(struct qp *qp);
void requester_note_progress(struct qp *qp, uint64_t packets);

/* The ACK timeout, or NEVER. */
uint64_t requester_timeout(const struct qp *qp);

/*
 * On a path that keeps losing, a lost NAK or last packet would cost a whole timeout. So there the
 * first retries come early, as with a ConnectX's adaptive retransmission; the last four never do.
 * Returns the wait before the next, or NEVER.
 */
uint64_t requester_early_delay(const struct qp *qp);

/* Starts the ACK timer afresh if an answer is due, and otherwise stops it. */
void requester_restart_timer(struct qp *qp);

/* One past the last PSN of the request on the wire that covers `psn`. */
uint64_t requester_piece_end(const struct qp *qp, const struct work_request *request, uint64_t psn);

/* Sends what a reliable responder owes, in PSN order: READ data, atomic results, then an ACK. */
#pragma once

#include "transport/engine/scheduler.h"

/* Whether one more READ or atomic is within max_dest_rd_atomic. */
bool answer_has_room(const struct qp *qp, struct fault *fault);

/* Called before the responder counts the request in its MSN. */
void answer_read(struct qp *qp, const struct packet *request);
void answer_done(struct qp *qp, const struct packet *request); /* a flush or an atomic write */
void answer_atomic(struct qp *qp, const struct packet *request, uint64_t original);

/* For a duplicate. A READ is read afresh; an atomic gets its first result. */
void answer_again(struct qp *qp, const struct packet *request);

/* ACKs are coalesced until the engine next transmits. NAKs are not. */
void answer_ack(struct qp *qp, uint32_t psn);
void answer_nak(struct qp *qp, uint8_t syndrome, uint32_t psn);

/* Takes one from `budget` for each packet. */
enum turn answer_transmit(struct qp *qp, unsigned int *budget);

struct packet answer_owed_ack(const struct qp *qp);

/* Returns false if the network is paused. */
bool answer_send_ack(struct qp *qp);

/*
 * Forgets the READ data that is owed, and whatever would have followed a READ that this leaves
 * unfinished. The rest needs no memory, and is still sent.
 */
void answer_cancel_reads(struct qp *qp);

/* Sends what it can of what is owed, before the program resets, destroys or fails the QP. */
void answer_last_words(struct qp *qp);

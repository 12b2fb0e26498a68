/* Decides which QP sends next. QPs take turns within a lane, and lanes take turns. */
#pragma once

#include "transport/engine/qp.h"

enum {
	/* In packets. A turn fills whole GSO sends: four of 4 KiB packets, or one of small ones. */
	TURN_BUDGET = 60,
	RUN_BUDGET = 4 * TURN_BUDGET,
};

/* The QPs that send to one place. When it is paused or its window is full, they all wait. */
struct lane {
	struct list link, ready;
	struct list requesting, answering;
	struct in6_addr source, destination;
	struct route_traits traits;
	uint64_t in_flight; /* in the window's bytes */
	uint32_t users;
};

/* How a role's turn ended. */
enum turn {
	TURN_DONE,	/* it has nothing to send until it is scheduled again */
	TURN_MORE,	/* it used up its budget */
	TURN_PAUSED,	/* the network took no more */
	TURN_LANE_FULL, /* the lane's window is used up */
};

/* Gives the QP a route and its lane, in place of any that it had. Returns 0 or -ENOMEM. */
int scheduler_join(struct qp *qp, const struct route *route);
void scheduler_leave(struct qp *qp);

void schedule_requests(struct qp *qp);
void schedule_answers(struct qp *qp);
void schedule_ack(struct qp *qp);

/* Tells the lane how many packets the QP now has in flight. */
void scheduler_charge(struct qp *qp, uint64_t packets);

/* How many more packets of this QP fit in the lane's window. */
uint32_t scheduler_room(const struct qp *qp);

enum engine_backlog scheduler_run(struct engine *engine);

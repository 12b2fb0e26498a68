/*
 * Nothing may wait for the driver longer than it promises. What waits is read from the engine and
 * the link, so a driver that has forgotten something is caught too.
 */
#include <inttypes.h>

#include "tests/sim/sim.h"

/* The driver's promises, written out again so that a change to one is noticed. */
#define HOLD_BOUND (100 * MICROSECOND)
#define STANDBY_BOUND (2 * MILLISECOND)
#define PAUSE_BOUND (13 * MILLISECOND)

/* From the cause of a wake-up to the thread's work. */
#define WAKING_TIME (2 * LONGEST_THREAD_DELAY + 3 * LONGEST_LATENESS + STALEST_CLOCK)

static bool has_unsent(const struct engine *engine)
{
	return !list_is_empty(&engine->ready_lanes) || !list_is_empty(&engine->acking_qps);
}

/* A wait begins anew whenever the count of attempts has moved. */
static void track(struct wait *wait, bool is_waiting, uint64_t attempts)
{
	if (!is_waiting)
		wait->since = NEVER;
	else if (wait->since == NEVER || attempts != wait->attempts)
		wait->since = world.net.now;
	wait->attempts = attempts;
}

/* A process can die between any two calls, so a held ACK must be deposited at all times. */
static void check_deposit(const struct node *node)
{
	const struct simulated_node *port = &node->port;
	uint8_t ack[ACK_LENGTH];

	REQUIRE(port->link.takes_deposits || !port->has_deposit, "a deposit that the link refuses");
	REQUIRE(port->has_deposit == node->driver.batching.holds_ack,
		"the deposit does not follow the held ACK");
	if (!list_is_empty(&node->engine.acking_qps) && node->driver.backlog == BACKLOG_NONE)
		REQUIRE(port->has_deposit, "an ACK is neither sent nor deposited");
	if (port->has_deposit && engine_lone_ack(&node->engine, ack))
		REQUIRE(!memcmp(ack, port->deposit, ACK_LENGTH), "the deposit is not the owed ACK");
}

void liveness_note_call(struct node *node)
{
	struct liveness *seen = &node->liveness;
	const struct simulated_node *port = &node->port;
	uint64_t sent = node->engine.packets_sent;

	REQUIRE(node->driver.now >= seen->driver_time && node->engine.now >= seen->engine_time,
		"time has gone back");
	REQUIRE(!port->unflushed, "packets were left unflushed");
	check_deposit(node);
	seen->driver_time = node->driver.now;
	seen->engine_time = node->engine.now;
	totals.held_acks += port->has_deposit && !seen->had_deposit;
	seen->had_deposit = port->has_deposit;
	if (node->driver.stands_by && !seen->stands_by) {
		seen->standby_began = world.net.now;
		totals.standbys++;
	}
	if (seen->stands_by)
		seen->standby_seen = world.net.now;
	seen->stands_by = node->driver.stands_by;
	track(&seen->pause, node->driver.backlog == BACKLOG_PAUSED, sent);
	track(&seen->unsent, has_unsent(&node->engine), sent + port->refusals);
	track(&seen->unread, port->bytes_unread, port->packets_read);
}

/* `bound` is for a thread that does not stand by. */
static void check_wait(const struct node *node, const char *what, uint64_t since, uint64_t bound,
		       uint64_t now)
{
	const struct liveness *seen = &node->liveness;

	if (since == NEVER)
		return;
	REQUIRE(now != NEVER, "node %td sleeps for ever with %s", node - world.nodes, what);
	if (seen->stands_by || seen->standby_seen >= since)
		bound += STANDBY_BOUND + 2 * WAKING_TIME;
	since = max_u64(since, max_u64(node->stalled_until, seen->standby_began));
	REQUIRE(now <= since + bound + WAKING_TIME, "node %td has left %s for %" PRIu64 " us",
		node - world.nodes, what, (now - since) / MICROSECOND);
}

/* A sender that the link has long refused may try less often, in proportion. */
static uint64_t sending_bound(const struct liveness *seen)
{
	if (seen->pause.since > seen->unsent.since)
		return HOLD_BOUND;
	return HOLD_BOUND + min_u64((seen->unsent.since - seen->pause.since) / 8, PAUSE_BOUND);
}

void liveness_check(struct node *node, uint64_t now)
{
	struct liveness *seen = &node->liveness;

	if (node->port.is_dead)
		return;
	track(&seen->unread, node->port.bytes_unread, node->port.packets_read);
	check_wait(node, "packets unread", seen->unread.since, 0, now);
	check_wait(node, "packets unsent", seen->unsent.since, sending_bound(seen), now);
	check_wait(node, "a timer due", engine_deadline(&node->engine), 0, now);
}

void liveness_start(struct node *node)
{
	node->liveness = (struct liveness){ .unsent.since = NEVER,
					    .unread.since = NEVER,
					    .pause.since = NEVER };
}

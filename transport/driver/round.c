#include "transport/driver/round.h"

#include "transport/engine/engine.h"

/* A link may be wrong about being quiet, so it is read this often all the same. */
#define LOOK_INTERVAL (20 * MICROSECOND)

enum {
	DATAGRAM_OVERHEAD = 512 /* that a packet takes in a socket's buffer, at the least */
};

void round_transmit(struct driver *driver)
{
	struct link *link = driver->link;
	uint64_t sent = driver->engine->packets_sent;

	driver->backlog = engine_transmit(driver->engine, driver->now);
	link->ops->flush(link);
	if (driver->batching.holds_ack)
		link->ops->deposit_ack(link, NULL, NULL);
	batching_release(&driver->batching, driver->is_on_thread);
	driver->pauses = driver->engine->packets_sent == sent ? driver->pauses + 1 : 0;
	/* The flush has freed our reservation at the peer, which may be all that we waited for. */
	if (driver->backlog == BACKLOG_PAUSED && !driver->pauses)
		driver->backlog = BACKLOG_READY;
}

static void deliver(void *context, const struct datagram *datagram)
{
	struct driver *driver = context;
	const struct opcode_info *opcode = &opcode_table[datagram->bytes[0]];

	if (!(opcode->flags & IS_RESPONSE)) {
		driver->has_new_request = true;
		driver->last_request_was_write =
			opcode->operation == OPERATION_WRITE && !(opcode->flags & HAS_IMMEDIATE);
	}
	engine_receive(driver->engine, datagram, driver->now);
}

static size_t room_taken_by(const struct intake *intake)
{
	return intake->bytes + DATAGRAM_OVERHEAD * intake->packets;
}

/* Once a whole buffer's worth has been read since some time, all from before that time has. */
static void report(struct driver *driver, const struct intake *intake)
{
	struct standing standing = { 0 };
	uint64_t debts[DEBT_BITS / 64];

	driver->bytes_since_mark += room_taken_by(intake);
	if (driver->has_debts || driver->backlog != BACKLOG_NONE) {
		memset(debts, 0, sizeof(debts));
		engine_mark_debts(driver->engine, debts, DEBT_BITS);
		standing.debts = debts;
		driver->has_debts = driver->backlog != BACKLOG_NONE;
	}
	if (intake->drained || driver->bytes_since_mark > driver->link->capacity) {
		driver->answered_until = intake->drained ? driver->now : driver->mark;
		standing.answered_until = driver->answered_until;
		driver->mark = driver->now;
		driver->bytes_since_mark = 0;
	}
	driver->link->ops->report(driver->link, &standing);
}

/* An ACK may wait to share a send with the program's reply. */
static bool hold_ack(struct driver *driver)
{
	struct link *link = driver->link;
	const struct route *route;
	uint8_t ack[ACK_LENGTH];

	/* A program that neither polls nor spins on memory is asleep, and will not reply soon. */
	if (!driver->has_new_request || batching_holds_any(&driver->batching) ||
	    !link->takes_deposits || (driver->is_on_thread && !driver->last_request_was_write))
		return false;
	route = engine_lone_ack(driver->engine, ack);
	if (!route || !batching_hold_ack(&driver->batching, driver->now))
		return false;
	link->ops->deposit_ack(link, route, ack);
	link->ops->flush(link);
	return true;
}

static struct intake exchange(struct driver *driver, bool may_hold)
{
	struct intake intake;

	driver->has_new_request = false;
	intake = driver->link->ops->receive(driver->link, deliver, driver);
	driver->looked_at = intake.drained ? driver->now : 0;
	if (may_hold && hold_ack(driver))
		return intake;
	round_transmit(driver);
	report(driver, &intake);
	return intake;
}

void round_drain(struct driver *driver)
{
	struct intake intake = { 0 };

	for (size_t bytes = 0; !intake.drained && bytes < driver->link->capacity;
	     bytes += room_taken_by(&intake))
		intake = exchange(driver, false);
}

bool round_is_needless(const struct driver *driver)
{
	const struct link *link = driver->link;

	return driver->now - driver->looked_at < LOOK_INTERVAL && driver->backlog == BACKLOG_NONE &&
	       !batching_holds_any(&driver->batching) && driver->now < link->due &&
	       link->ops->is_quiet(link, driver->now);
}

unsigned int round_run(struct driver *driver)
{
	if (engine_deadline(driver->engine) <= driver->now) {
		/* The answer that a timer waits for may have arrived, and be unread. */
		round_drain(driver);
		engine_expire(driver->engine, driver->now);
	}
	return exchange(driver, true).packets;
}

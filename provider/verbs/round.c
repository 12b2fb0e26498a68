#include "provider/verbs/round.h"

#include "provider/os/clock.h"
#include "provider/verbs/call.h"
#include "provider/verbs/explain/hangs.h"

/* For packets from elsewhere: how often to look, and for how long to expect them after a send. */
#define LOOK_INTERVAL (20 * MICROSECOND)
#define REMOTE_SPELL (100 * MILLISECOND)

enum {
	/* More than a socket can hold. */
	SOCKET_BYTES = 8 << 20,
	DATAGRAM_OVERHEAD = 512,
};

uint64_t round_read_clock(struct device *device)
{
	return device->neighbours.now = clock_now();
}

void round_transmit(struct device *device, uint64_t now)
{
	struct progress *progress = &device->progress;
	uint64_t sent = device->engine.packets_sent;

	/* What waited at the fork is the parent's to send, trace and count. */
	if (device->state == DEVICE_INHERITED)
		return;
	if (device->faults)
		faults_tick(device, now);
	progress->backlog = engine_transmit(&device->engine, now);
	udp_flush(device->link);
	if (progress->batching.holds_ack)
		atomic_store_explicit(&device->slot->held_ack.is_held, false, memory_order_release);
	batching_release(&progress->batching, !current_call.verb);
	progress->pauses = device->engine.packets_sent == sent ? progress->pauses + 1 : 0;
	/* Sending has freed our reservation, which may be all that we waited for. */
	if (progress->backlog == BACKLOG_PAUSED && !progress->pauses)
		progress->backlog = BACKLOG_READY;
}

static void deliver(void *context, const struct datagram *datagram)
{
	struct device *device = context;
	const struct opcode_info *opcode = &opcode_table[datagram->bytes[0]];

	if (!(opcode->flags & IS_RESPONSE)) {
		device->progress.has_new_request = true;
		device->progress.last_request_was_write =
			opcode->operation == OPERATION_WRITE && !(opcode->flags & HAS_IMMEDIATE);
	}
	if (device->faults)
		faults_receive(device, datagram);
	else
		engine_receive(&device->engine, datagram, device->neighbours.now);
}

static void publish_debts(struct device *device)
{
	uint64_t debts[DEBT_BITS / 64] = { 0 };

	engine_mark_debts(&device->engine, debts, DEBT_BITS);
	for (size_t i = 0; i < ARRAY_SIZE(debts); i++)
		atomic_store_explicit(&device->slot->debts[i], debts[i], memory_order_release);
	device->progress.has_debts = device->progress.backlog != BACKLOG_NONE;
}

/* Tells the peers on this machine how far we have got, so that they know slow from deaf. */
static void publish(struct device *device, const struct udp_intake *intake, uint64_t began)
{
	struct progress *progress = &device->progress;
	uint64_t read_until = progress->mark;

	progress->bytes_since_mark += intake->bytes + DATAGRAM_OVERHEAD * intake->packets;
	if (progress->has_debts || progress->backlog != BACKLOG_NONE)
		publish_debts(device);
	if (intake->drained || progress->bytes_since_mark > SOCKET_BYTES) {
		atomic_store_explicit(&device->slot->answered_until,
				      intake->drained ? began : read_until, memory_order_release);
		progress->mark = began;
		progress->bytes_since_mark = 0;
	}
	atomic_store_explicit(&device->slot->answering, false, memory_order_release);
}

/* The ACK goes on the board, so that it leaves even if the program dies at once. */
static bool hold_ack(struct device *device, uint64_t now)
{
	struct progress *progress = &device->progress;
	struct held_ack *held = &device->slot->held_ack;
	const struct route *route;

	/* The agent knows no captures or rules; and a program that sleeps will not reply. */
	if (!progress->has_new_request || batching_holds_any(&progress->batching) ||
	    device->capture || device->faults ||
	    (!current_call.verb && !progress->last_request_was_write))
		return false;
	route = engine_lone_ack(&device->engine, held->bytes);
	if (!route || !batching_hold_ack(&progress->batching, now))
		return false;
	held->source = route->source;
	held->destination = route->destination;
	atomic_store_explicit(&held->is_held, true, memory_order_release);
	udp_flush(device->link);
	return true;
}

static struct udp_intake exchange(struct device *device, uint64_t now, bool may_hold)
{
	struct udp_intake intake;

	atomic_store_explicit(&device->slot->answering, true, memory_order_release);
	device->progress.has_new_request = false;
	device->progress.doorbell =
		atomic_load_explicit(&device->slot->doorbell, memory_order_acquire);
	intake = udp_receive(device->link, deliver, device);
	device->progress.looked_at = intake.drained ? now : 0;
	if (may_hold && hold_ack(device, now))
		return intake;
	round_transmit(device, now);
	publish(device, &intake, now);
	return intake;
}

void round_drain(struct device *device)
{
	struct udp_intake intake = { 0 };
	size_t most = SOCKET_BYTES;

	for (int i = 1; udp_socket_at(device->link, i) >= 0; i++)
		most += SOCKET_BYTES;
	for (size_t bytes = 0; !intake.drained && bytes < most;
	     bytes += intake.bytes + DATAGRAM_OVERHEAD * intake.packets)
		intake = exchange(device, round_read_clock(device), false);
}

bool round_is_needless(const struct device *device, uint64_t now)
{
	const struct progress *progress = &device->progress;

	return now - progress->looked_at < LOOK_INTERVAL &&
	       now - device->neighbours.last_remote_at > REMOTE_SPELL &&
	       atomic_load_explicit(&device->slot->doorbell, memory_order_relaxed) ==
		       progress->doorbell &&
	       !(progress->doorbell & 1) && progress->backlog == BACKLOG_NONE &&
	       !batching_holds_any(&progress->batching);
}

unsigned int round_run(struct device *device, uint64_t now)
{
	if (engine_deadline(&device->engine) <= now) {
		/* The answer that a timer waits for may be in our own socket. */
		round_drain(device);
		engine_expire(&device->engine, now);
		now = round_read_clock(device);
	}
	if (device->explainer.next_watch <= now)
		hangs_look_at_cqs(device, now);
	return exchange(device, now, true).packets;
}

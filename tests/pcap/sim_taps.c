/*
 * The seeded simulation with sniffers in it, none of which may find a violation, or a packet that
 * differs in the replay. The linker puts
 * the __wrap_ functions in the way of the simulation's own calls.
 */
#include <inttypes.h>

#include "pcap/replay/replay.h"
#include "tests/pcap/trace.h"
#include "tests/sim/sim.h"

typedef void receive_function(struct simulated_node *node, const struct datagram *datagram);

/* Besides these, each node has a tap of what it sends and receives. */
enum {
	TAP_BEFORE_MISHAPS = MOST_NODES,
	TAP_AFTER_MISHAPS,
	TAP_COUNT,
	BAD_CAPTURES = 3,
};

static struct trace taps[TAP_COUNT];
static const struct network_ops *real_ops;
static struct network_ops tapped_ops;
static receive_function *real_receive;

static void tap(struct simulated_node *port, const struct datagram *datagram, int common_tap)
{
	struct trace *own = &taps[container_of(port, struct node, port) - world.nodes];
	uint8_t headers[IPV4_LENGTH + UDP_LENGTH] = { 0 };
	struct record *record = record_copy(&(struct rdma_frame){ .time = world.net.now,
								  .envelope = datagram->envelope,
								  .header_kind = HEADER_IPV4,
								  .headers = headers,
								  .headers_length = sizeof(headers),
								  .bytes = datagram->bytes,
								  .captured = datagram->length });

	record_resize(record, datagram->length + ICRC_LENGTH);
	trace_insert(own, own->count + 1, record);
	trace_insert(&taps[common_tap], taps[common_tap].count + 1, record);
}

static void commit(struct network *network)
{
	struct simulated_node *node = container_of(network, struct simulated_node, network);

	tap(node, &(struct datagram){ node->envelope, node->bytes, node->length },
	    TAP_BEFORE_MISHAPS);
	real_ops->commit(network);
}

static void receive(struct simulated_node *node, const struct datagram *datagram)
{
	tap(node, datagram, TAP_AFTER_MISHAPS);
	real_receive(node, datagram);
}

static void refuse(struct replay *replay, const struct difference *difference)
{
	REQUIRE(false, "frame %" PRIu64 " differs in %s: the replay has %s, the tap %s",
		difference->frame, difference->field, difference->ours, difference->theirs);
}

static void replay_tap(const struct trace *tapped)
{
	struct replay replay;

	REQUIRE(replay_init(&replay, refuse), "out of memory");
	for (size_t i = 0; i < tapped->count; i++) {
		struct rdma_frame frame = tapped->records[i]->frame;

		frame.number = i + 1;
		replay_add(&replay, &frame);
	}
	replay_finish(&replay);
	replay_release(&replay);
}

static void judge_tap(int number, uint64_t seed)
{
	struct trace *tapped = &taps[number];
	struct verdict verdict;

	/* No CM exchange tells the checker how short the ACK timeouts are here. */
	tapped->least_ack_timeout = UINT8_MAX;
	for (const struct end *end = world.ends; end < world.ends + world.end_count; end++)
		if (end->kind->is_reliable && end->attr.timeout < tapped->least_ack_timeout)
			tapped->least_ack_timeout = end->attr.timeout;
	verdict = trace_judge(tapped);
	REQUIRE(!verdict.violations, "tap %d: %s", number, verdict.first_violation);
	for (int i = 0; i < BAD_CAPTURES; i++) {
		verdict = trace_judge_badly_captured(
			tapped, (seed * TAP_COUNT + number) * BAD_CAPTURES + i);
		REQUIRE(!verdict.violations, "tap %d, bad capture %d: %s", number, i,
			verdict.first_violation);
	}
	/* A READ response that was overtaken can look exactly like rxe's answer to a resumed READ.
	 */
	if (!world.net.config.reordering)
		replay_tap(tapped);
	trace_release(tapped);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
__typeof__(simulated_attach) __real_simulated_attach, __wrap_simulated_attach;
__typeof__(simulate) __real_simulate, __wrap_simulate;

void __wrap_simulated_attach(struct simulated_network *net, struct simulated_node *node,
			     const struct in6_addr *address, receive_function *deliver)
{
	__real_simulated_attach(net, node, address, receive);
	real_receive = deliver;
	real_ops = node->network.ops;
	tapped_ops = *real_ops;
	tapped_ops.commit = commit;
	node->network.ops = &tapped_ops;
}

void __wrap_simulate(uint64_t seed, bool is_verbose)
{
	__real_simulate(seed, is_verbose);
	REQUIRE(taps[TAP_BEFORE_MISHAPS].count == world.net.totals.sent, "the tap missed packets");
	for (int number = 0; number < TAP_COUNT; number++)
		judge_tap(number, seed);
	records_release();
}
/* NOLINTEND(bugprone-reserved-identifier) */

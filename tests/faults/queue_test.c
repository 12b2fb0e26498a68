#include "tests/support/suite.h"
#include "transport/link/fault_queue.h"

/* Each packet is one letter. */
struct wire {
	struct fault_queue queue;
	bool is_paused;
	char letters[16];
};

static bool arrive(void *context, const struct parcel *parcel)
{
	struct wire *wire = context;

	if (!wire->is_paused)
		wire->letters[strlen(wire->letters)] = (char)*parcel->datagram.bytes;
	return !wire->is_paused;
}

static void put(struct wire *wire, uint8_t letter, uint32_t flow, struct fate fate)
{
	struct parcel parcel = { .flow = flow, .datagram = { .bytes = &letter, .length = 1 } };

	if (fault_queue_admit(&wire->queue, &parcel, &fate, 0))
		arrive(wire, &parcel);
	fault_queue_release(&wire->queue, 0, arrive, wire);
}

TEST(a_packet_gives_way_to_the_next_of_its_flow)
{
	struct wire wire = { 0 };

	fault_queue_init(&wire.queue);
	put(&wire, 'a', 1, (struct fate){ .patience = 10 });
	put(&wire, 'x', 2, (struct fate){ .is_duplicated = true });
	put(&wire, 'b', 1, (struct fate){ .patience = 10 });
	put(&wire, 'c', 1, (struct fate){ .patience = 10 });
	CHECK(!strcmp(wire.letters, "xxba"));
	CHECK_EQUAL(fault_queue_deadline(&wire.queue), 10);
	fault_queue_release(&wire.queue, 10, arrive, &wire);
	CHECK(!strcmp(wire.letters, "xxbac"));
}

TEST(delayed_packets_leave_in_time_and_outlast_a_pause)
{
	struct wire wire = { .is_paused = true };

	fault_queue_init(&wire.queue);
	put(&wire, 'c', 1, (struct fate){ .delay = 9 });
	put(&wire, 'a', 1, (struct fate){ .delay = 5 });
	put(&wire, 'b', 1, (struct fate){ .delay = 5 });
	CHECK(!fault_queue_release(&wire.queue, 8, arrive, &wire));
	wire.is_paused = false;
	CHECK(fault_queue_release(&wire.queue, 8, arrive, &wire));
	CHECK(!strcmp(wire.letters, "ab"));
	fault_queue_clear(&wire.queue);
	CHECK_EQUAL(wire.queue.count, 0);
}

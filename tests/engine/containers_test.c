#include "tests/support/suite.h"
#include "transport/base/table.h"
#include "transport/base/timer.h"
#include "transport/link/simulated.h"

enum {
	COUNT = 200,
	ROUNDS = 50000
};

TEST(a_number_comes_back_as_late_as_it_can)
{
	struct table_entry kept, passing;
	struct table table;

	table_init(&table, 100, 10, 18);
	CHECK(!table_find(&table, 108));
	CHECK_EQUAL(table_add(&table, &kept), 0);
	CHECK_EQUAL(kept.id, 108);
	for (uint32_t i = 0; i < 27; i++) {
		CHECK_EQUAL(table_add(&table, &passing), 0);
		CHECK_EQUAL(passing.id, 100 + (9 + i % 9) % 10);
		table_remove(&table, &passing);
	}
	table_release(&table);
}

TEST(a_table_finds_exactly_what_is_in_it)
{
	struct table_entry entries[COUNT] = { 0 };
	uint64_t random = 1;
	struct table table;

	table_init(&table, 7, 1000, 990);
	for (int round = 0; round < ROUNDS; round++) {
		struct table_entry *entry = &entries[simulated_random(&random) % COUNT];

		if (!entry->id) {
			CHECK_EQUAL(table_add(&table, entry), 0);
			CHECK(entry->id >= 7 && entry->id < 1007);
			continue;
		}
		CHECK(table_find(&table, entry->id) == entry);
		CHECK(!table_find(&table, entry->id + (1 << 20)));
		table_remove(&table, entry);
		CHECK(!table_find(&table, entry->id));
		entry->id = 0;
	}
	table_release(&table);
}

static void check_expiry(struct timers *heap, struct timer *timers, uint64_t *deadlines,
			 uint64_t now)
{
	uint64_t earliest = NEVER;
	struct timer *due;

	while ((due = timers_take_due(heap, now))) {
		CHECK(deadlines[due - timers] <= now && !timer_is_running(due));
		deadlines[due - timers] = NEVER;
	}
	for (int i = 0; i < COUNT; i++)
		earliest = min_u64(earliest, deadlines[i]);
	CHECK(now < timers_next(heap) && timers_next(heap) <= earliest);
}

TEST(timers_fire_neither_early_nor_late)
{
	struct timer timers[COUNT];
	uint64_t deadlines[COUNT], random = 1;
	struct timers heap = { 0 };

	CHECK_EQUAL(timers_next(&heap), NEVER);
	for (int i = 0; i < COUNT; i++) {
		CHECK_EQUAL(timers_add(&heap, &timers[i]), 0);
		deadlines[i] = NEVER;
	}
	for (uint64_t now = 0; now < ROUNDS; now++) {
		uint64_t i = simulated_random(&random) % COUNT;
		uint64_t action = simulated_random(&random) % 8;

		deadlines[i] = action < 2 ? NEVER : now + simulated_random(&random) % 500;
		if (action == 0) {
			timer_stop(&timers[i]);
		} else if (action == 1) {
			timers_remove(&heap, &timers[i]);
			CHECK_EQUAL(timers_add(&heap, &timers[i]), 0);
		} else {
			timer_set(&heap, &timers[i], deadlines[i]);
		}
		check_expiry(&heap, timers, deadlines, now);
	}
	timers_release(&heap);
}

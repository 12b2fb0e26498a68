/* Data is placed whole, and in rising order. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "provider/memory/placement.h"
#include "tests/support/suite.h"
#include "transport/base/util.h"

TEST(places_exactly_its_bytes_at_any_alignment)
{
	_Alignas(64) uint8_t to[320], expected[sizeof(to)], from[sizeof(to)];

	for (size_t i = 0; i < sizeof(from); i++)
		from[i] = (uint8_t)(i % 255 + 1);
	for (size_t offset = 0; offset < 64; offset++) {
		for (size_t length = 0; length < 200; length++) {
			memset(to, 0, sizeof(to));
			memset(expected, 0, sizeof(expected));
			memcpy(expected + offset, from + 3, length);
			place_in_order(to + offset, from + 3, length);
			CHECK(!memcmp(to, expected, sizeof(to)));
		}
	}
}

static _Alignas(64) uint64_t packet[512];
static atomic_bool is_over;

static void *place_versions(void *unused)
{
	uint64_t words[ARRAY_SIZE(packet) - 1];

	for (uint64_t version = 1; version <= 200000; version++) {
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = version;
		place_in_order((uint8_t *)(packet + 1), (const uint8_t *)words, sizeof(words));
	}
	is_over = true;
	return NULL;
}

TEST(flag_in_mid_packet_is_never_seen_before_the_data_ahead_of_it)
{
	unsigned int stale = 0;
	pthread_t thread;

	CHECK_EQUAL(pthread_create(&thread, NULL, place_versions, NULL), 0);
	for (size_t i = 0; !is_over; i++) {
		uint64_t flag = __atomic_load_n(&packet[2 + i % 500], __ATOMIC_ACQUIRE);

		stale += __atomic_load_n(&packet[1], __ATOMIC_RELAXED) < flag;
	}
	pthread_join(thread, NULL);
	CHECK_EQUAL(stale, 0);
}

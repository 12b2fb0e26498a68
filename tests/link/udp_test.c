/* The UDP link on real sockets: how it makes runs, takes them apart, and what it drops. */
#include "tests/link/fixture.h"
#include "transport/wire/icrc.h"

enum {
	SHORT = 64,
	LONGEST = MTU + MAX_HEADERS_LENGTH,
};

static uint8_t datagram[LONGEST_DATAGRAM];

/* The peer's next datagram must be these packets, sealed with IDs from 0. */
static void expect_run(const struct bench *bench, unsigned int count, size_t length,
		       size_t last_length)
{
	size_t stride = length + ICRC_LENGTH;

	CHECK_EQUAL(peer_receive(bench, datagram),
		    (count - 1) * stride + last_length + ICRC_LENGTH);
	for (unsigned int i = 0; i < count; i++) {
		struct envelope envelope = envelope_between(
			&bench->to_peer.source, &bench->to_peer.destination, (uint16_t)i);
		const uint8_t *packet = datagram + i * stride;
		size_t part = i + 1 < count ? length : last_length;

		CHECK_EQUAL(icrc_load(packet, part), icrc_compute(&envelope, packet, part));
	}
}

TEST(a_run_ends_with_a_shorter_packet_or_before_a_longer_one)
{
	static const size_t lengths[] = { MTU, MTU, SHORT, SHORT, MTU };
	struct bench *bench = bench_open("127.0.0.1", true);

	for (unsigned int i = 0; i < ARRAY_SIZE(lengths); i++)
		link_send(bench, &bench->to_peer, lengths[i], i);
	udp_flush(bench->link);
	expect_run(bench, 3, MTU, SHORT);
	expect_run(bench, 1, SHORT, SHORT);
	expect_run(bench, 1, MTU, MTU);
}

TEST(a_run_stays_within_one_slot)
{
	static const uint32_t qps[] = { 1, BIT(STEERING_SHIFT) - 1, BIT(STEERING_SHIFT) };
	struct bench *bench = bench_open("127.0.0.1", true);

	for (unsigned int i = 0; i < ARRAY_SIZE(qps); i++) {
		bench->to_peer.dest_qp = qps[i];
		link_send(bench, &bench->to_peer, SHORT, i);
	}
	udp_flush(bench->link);
	expect_run(bench, 2, SHORT, SHORT);
	expect_run(bench, 1, SHORT, SHORT);
}

TEST(a_run_stays_within_the_limits_of_one_send)
{
	static const struct {
		size_t length;
		unsigned int most;
	} limits[] = { { SHORT, 64 }, { LONGEST, 61 } };
	struct bench *bench = bench_open("127.0.0.1", true);

	for (unsigned int row = 0; row < ARRAY_SIZE(limits); row++) {
		size_t length = limits[row].length;

		for (unsigned int i = 0; i <= limits[row].most; i++)
			link_send(bench, &bench->to_peer, length, i);
		udp_flush(bench->link);
		expect_run(bench, limits[row].most, length, length);
		expect_run(bench, 1, length, length);
	}
}

TEST(a_full_outbox_cuts_no_run_in_two)
{
	const unsigned int runs = 4, most = 61;
	struct bench *bench = bench_open("127.0.0.1", true);

	/* So that the runs do not end where the outbox does. */
	for (unsigned int i = 0; i < most / 2; i++)
		link_send(bench, &bench->to_peer, MTU / 2, i);
	for (unsigned int i = 0; i < runs * most; i++)
		link_send(bench, &bench->to_peer, LONGEST, i);
	udp_flush(bench->link);
	expect_run(bench, most / 2, MTU / 2, MTU / 2);
	for (unsigned int i = 0; i < runs; i++)
		expect_run(bench, most, LONGEST, LONGEST);
}

/* More runs than one batch holds. */
static void check_round_trip(const char *address, bool with_gro)
{
	static const size_t lengths[] = { MTU, MTU, BTH_LENGTH };
	const unsigned int count = ARRAY_SIZE(lengths) * (MAX_IO_BATCH + 2);
	struct bench *bench = bench_open(address, with_gro);

	bench->to_self.traffic_class = 0x68;
	bench->to_self.hop_limit = 9;
	for (unsigned int i = 0; i < count; i++)
		link_send(bench, &bench->to_self, lengths[i % ARRAY_SIZE(lengths)], i);
	udp_flush(bench->link);
	link_await(bench, count);
	CHECK_EQUAL(bench->drop_count, 0);
	for (unsigned int i = 0; i < count; i++) {
		const struct envelope *envelope = &bench->arrivals[i].envelope;

		CHECK(holds_packet(&bench->arrivals[i], lengths[i % ARRAY_SIZE(lengths)], i));
		CHECK(address_equal(&envelope->source, &bench->to_self.source));
		CHECK_EQUAL(envelope->traffic_class, 0x68);
		CHECK_EQUAL(envelope->hop_limit, 9);
		if (address_is_ipv4(&envelope->source))
			CHECK_EQUAL(envelope->ip_id, i % ARRAY_SIZE(lengths));
	}
}

TEST(runs_arrive_whole_and_in_order)
{
	check_round_trip("127.0.0.1", true);
	check_round_trip("::1", true);
}

TEST(runs_that_the_kernel_splits_arrive_the_same)
{
	check_round_trip("127.0.0.1", false);
	check_round_trip("::1", false);
}

static void seal_from_peer(const struct bench *bench, uint16_t ip_id)
{
	struct envelope envelope =
		envelope_between(&bench->to_peer.destination, &bench->to_peer.source, ip_id);

	fill_packet(datagram, SHORT, 0);
	icrc_seal(&envelope, datagram, SHORT);
}

TEST(any_ip_id_is_found_from_the_icrc)
{
	static const uint16_t ids[] = { 0x1234, 0x1235, 0xffff, 0, 7 };
	struct bench *bench = bench_open("127.0.0.1", true);

	for (unsigned int i = 0; i < ARRAY_SIZE(ids); i++) {
		seal_from_peer(bench, ids[i]);
		peer_send(bench, datagram, SHORT + ICRC_LENGTH);
	}
	link_await(bench, ARRAY_SIZE(ids));
	CHECK_EQUAL(bench->drop_count, 0);
	for (unsigned int i = 0; i < ARRAY_SIZE(ids); i++)
		CHECK_EQUAL(bench->arrivals[i].envelope.ip_id, ids[i]);
}

TEST(short_and_damaged_datagrams_are_counted_drops)
{
	static const struct {
		size_t length;
		enum cause cause;
	} rows[] = {
		{ 0, CAUSE_MALFORMED },
		{ 1, CAUSE_MALFORMED },
		{ BTH_LENGTH + ICRC_LENGTH - 1, CAUSE_MALFORMED },
		{ BTH_LENGTH + ICRC_LENGTH, CAUSE_BAD_ICRC },
		{ SHORT + ICRC_LENGTH, CAUSE_BAD_ICRC },
		{ LONGEST_DATAGRAM, CAUSE_BAD_ICRC },
	};
	struct bench *bench = bench_open("127.0.0.1", true);

	fill_packet(datagram, sizeof(datagram), 0);
	seal_from_peer(bench, 0);
	datagram[SHORT - 1] ^= 1;
	for (unsigned int i = 0; i < ARRAY_SIZE(rows); i++)
		peer_send(bench, datagram, rows[i].length);
	datagram[SHORT - 1] ^= 1;
	peer_send(bench, datagram, SHORT + ICRC_LENGTH);
	link_await(bench, ARRAY_SIZE(rows) + 1);
	CHECK_EQUAL(bench->arrival_count, 1);
	CHECK(holds_packet(&bench->arrivals[0], SHORT, 0));
	for (unsigned int i = 0; i < ARRAY_SIZE(rows); i++)
		CHECK_EQUAL(bench->drops[i], rows[i].cause);
}

TEST(what_cannot_be_sent_is_a_counted_drop_and_spares_its_run)
{
	struct bench *bench = bench_open("127.0.0.1", true);
	struct route other_family = bench->to_peer;

	other_family.destination = in6addr_loopback;
	link_send(bench, &bench->to_peer, LONGEST, 0);
	link_send(bench, &bench->to_peer, LONGEST + 4, 1);
	link_send(bench, &other_family, SHORT, 2);
	link_send(bench, &bench->to_peer, LONGEST, 3);
	udp_flush(bench->link);
	expect_run(bench, 2, LONGEST, LONGEST);
	CHECK_EQUAL(bench->drop_count, 2);
	CHECK_EQUAL(bench->drops[0], CAUSE_TOO_BIG_FOR_PATH);
	CHECK_EQUAL(bench->drops[1], CAUSE_UNREACHABLE);
}

/* The kernel will not segment for a socket that sends no checksum. */
TEST(a_refused_run_leaves_singly)
{
	struct bench *bench = bench_open("127.0.0.1", true);

	CHECK(!setsockopt(bench->link_fd, SOL_SOCKET, SO_NO_CHECK, &(int){ 1 }, sizeof(int)));
	for (unsigned int i = 0; i < 3; i++)
		link_send(bench, &bench->to_peer, SHORT, i);
	udp_flush(bench->link);
	for (unsigned int i = 0; i < 3; i++) {
		expect_run(bench, 1, SHORT, SHORT);
		CHECK_EQUAL(datagram[0], i);
	}
	CHECK_EQUAL(bench->drop_count, 0);
}

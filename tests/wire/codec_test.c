#include <errno.h>

#include "tests/support/suite.h"
#include "transport/wire/bytes.h"
#include "transport/wire/icrc.h"
#include "transport/wire/packet.h"

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

TEST(opcodes_are_the_specifications)
{
	static const struct {
		const char *name;
		uint8_t opcode, headers;
	} rows[] = {
		{ "RC_SEND_FIRST", 0x00, 12 },
		{ "RC_SEND_MIDDLE", 0x01, 12 },
		{ "RC_SEND_LAST", 0x02, 12 },
		{ "RC_SEND_LAST_IMM", 0x03, 16 },
		{ "RC_SEND_ONLY", 0x04, 12 },
		{ "RC_SEND_ONLY_IMM", 0x05, 16 },
		{ "RC_WRITE_FIRST", 0x06, 28 },
		{ "RC_WRITE_MIDDLE", 0x07, 12 },
		{ "RC_WRITE_LAST", 0x08, 12 },
		{ "RC_WRITE_LAST_IMM", 0x09, 16 },
		{ "RC_WRITE_ONLY", 0x0a, 28 },
		{ "RC_WRITE_ONLY_IMM", 0x0b, 32 },
		{ "RC_READ_REQUEST", 0x0c, 28 },
		{ "RC_READ_RESPONSE_FIRST", 0x0d, 16 },
		{ "RC_READ_RESPONSE_MIDDLE", 0x0e, 12 },
		{ "RC_READ_RESPONSE_LAST", 0x0f, 16 },
		{ "RC_READ_RESPONSE_ONLY", 0x10, 16 },
		{ "RC_ACK", 0x11, 16 },
		{ "RC_ATOMIC_ACK", 0x12, 24 },
		{ "RC_COMPARE_SWAP", 0x13, 40 },
		{ "RC_FETCH_ADD", 0x14, 40 },
		{ "RC_SEND_LAST_INV", 0x16, 16 },
		{ "RC_SEND_ONLY_INV", 0x17, 16 },
		{ "UC_WRITE_ONLY_IMM", 0x2b, 32 },
		{ "UD_SEND_ONLY", 0x64, 20 },
		{ "UD_SEND_ONLY_IMM", 0x65, 24 },
		{ "CNP", 0x81, 12 },
		{ "XRC_ACK", 0xb1, 16 },
		{ "XRC_FETCH_ADD", 0xb4, 44 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		CHECK(!strcmp(opcode_table[rows[i].opcode].name, rows[i].name));
		CHECK_EQUAL(packet_headers_length(rows[i].opcode), rows[i].headers);
	}
	CHECK(!opcode_is_known(0x15) && !opcode_is_known(0x2c) && !opcode_is_known(0x60));
}

TEST(finding_an_opcode_inverts_the_table)
{
	for (int opcode = 0; opcode <= UINT8_MAX; opcode++) {
		const struct opcode_info *info = &opcode_table[opcode];

		if (info->name && opcode != OPCODE_CNP)
			CHECK_EQUAL(
				opcode_find(opcode_service(opcode), info->operation, info->flags),
				opcode);
	}
	CHECK_EQUAL(opcode_find(SERVICE_UD, OPERATION_SEND, IS_FIRST), OPCODE_NONE);
	CHECK_EQUAL(opcode_find(SERVICE_UC, OPERATION_READ, IS_ONLY), OPCODE_NONE);
	CHECK_EQUAL(opcode_find(SERVICE_RC, OPERATION_READ, IS_FIRST), OPCODE_NONE);
}

static void encode(const struct packet *packet, uint8_t *bytes)
{
	uint8_t *payload = packet_encode(packet, bytes);

	if (packet->payload_length)
		memcpy(payload, packet->payload, packet->payload_length);
}

static void check_vector(struct packet packet, const uint8_t *expected, size_t length)
{
	uint8_t bytes[MAX_PACKET_LENGTH];

	packet.pkey = DEFAULT_PKEY;
	packet.dest_qp = 0x010203;
	packet.psn = 0x040506;
	for (int pass = 0; pass < 2; pass++) {
		memset(bytes, 0xee, sizeof(bytes));
		encode(&packet, bytes);
		CHECK_EQUAL(packet_length(&packet), length);
		CHECK(!memcmp(bytes, expected, length) && bytes[length] == 0xee);
		CHECK_EQUAL(packet_decode(&packet, expected, length), 0);
	}
}

TEST(packets_match_bytes_written_by_hand)
{
	check_vector((struct packet){ 0x0b, .solicited = true, .migrated = true,
				      .ack_request = true, .address = 0x1112131415161718,
				      .rkey = 0x21222324, .dma_length = 1, .immediate = 0x31323334,
				      .payload = (const uint8_t *)"z", .payload_length = 1 },
		     BYTES("\x0b\xf0\xff\xff\0\1\2\3\x80\4\5\6"
			   "\x11\x12\x13\x14\x15\x16\x17\x18\x21\x22\x23\x24\0\0\0\1"
			   "\x31\x32\x33\x34z\0\0\0"));
	check_vector(
		(struct packet){ 0x13, .address = 8, .rkey = 9, .swap_add = 10, .compare = 11 },
		BYTES("\x13\0\xff\xff\0\1\2\3\0\4\5\6"
		      "\0\0\0\0\0\0\0\x08\0\0\0\x09\0\0\0\0\0\0\0\x0a\0\0\0\0\0\0\0\x0b"));
	check_vector((struct packet){ 0x12, .becn = true, .syndrome = 0x1f, .msn = 0x070809,
				      .original = 0x1112131415161718 },
		     BYTES("\x12\0\xff\xff\x40\1\2\3\0\4\5\6"
			   "\x1f\x07\x08\x09\x11\x12\x13\x14\x15\x16\x17\x18"));
	check_vector((struct packet){ 0x65, .fecn = true, .qkey = 0x80010000, .source_qp = 0x0a0b0c,
				      .immediate = 7 },
		     BYTES("\x65\0\xff\xff\x80\1\2\3\0\4\5\6\x80\1\0\0\0\x0a\x0b\x0c\0\0\0\7"));
}

static void check_round_trip(uint8_t opcode, uint32_t payload_length)
{
	struct packet packet = { opcode,
				 .pkey = 1,
				 .syndrome = 2,
				 .msn = 3,
				 .dest_qp = 4,
				 .psn = 5,
				 .qkey = 6,
				 .source_qp = 7,
				 .srq = 8,
				 .flush = 9,
				 .immediate = 10,
				 .rkey = 11,
				 .address = 12,
				 .swap_add = 13,
				 .compare = 14,
				 .original = 15,
				 .dma_length = 16,
				 .payload_length = payload_length,
				 .payload = (const uint8_t *)"payload" };
	uint8_t first[MAX_HEADERS_LENGTH + 8], second[sizeof(first)];
	size_t length = packet_length(&packet);

	encode(&packet, first);
	for (size_t cut = 0; cut < length - payload_length; cut++)
		CHECK_EQUAL(packet_decode(&packet, first, cut),
			    cut < BTH_LENGTH ? -ENODATA : -EMSGSIZE);
	CHECK_EQUAL(packet_decode(&packet, first, length), 0);
	CHECK_EQUAL(packet.payload_length, payload_length);
	encode(&packet, second);
	CHECK(!memcmp(first, second, length));
}

TEST(every_opcode_survives_a_round_trip_but_not_truncation)
{
	for (int opcode = 0; opcode <= UINT8_MAX; opcode++) {
		uint8_t bth[BTH_LENGTH] = { opcode, [7] = 9 };
		struct packet packet;

		if (opcode_is_known(opcode)) {
			for (uint32_t length = 0; length < 8; length++)
				check_round_trip(opcode, length);
			continue;
		}
		CHECK_EQUAL(packet_decode(&packet, bth, sizeof(bth)), -EPROTONOSUPPORT);
		CHECK_EQUAL(packet.dest_qp, 9);
	}
}

TEST(psns_wrap)
{
	CHECK_EQUAL(psn_add(0xfffffe, 3), 1);
	CHECK_EQUAL(psn_distance(0xfffffe, 1), 3);
	CHECK_EQUAL(psn_distance(1, 0), 0xffffff);
	CHECK_EQUAL(psn_offset(0xffffff, 0), 1);
	CHECK_EQUAL(psn_offset(0, 0xffffff), -1);
	CHECK_EQUAL(psn_offset(5, 5 + 0x7fffff), 0x7fffff);
	CHECK_EQUAL(psn_offset(5, 5 + 0x800000), -0x800000);
	CHECK_EQUAL(message_packets(0, 256), 1);
	CHECK_EQUAL(message_packets(257, 256), 2);
	CHECK_EQUAL(message_packets(1U << 31, 256), PSN_HALF);
}

TEST(timers_are_the_specifications)
{
	static const uint32_t microseconds[32] = {
		655360, 10,    20,    30,    40,    60,	    80,	    120,    160,    240,    320,
		480,	640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240,  15360,
		20480,	30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520,
	};

	for (size_t code = 0; code < ARRAY_SIZE(microseconds); code++)
		CHECK_EQUAL(rnr_delay(code), microseconds[code] * MICROSECOND);
	CHECK_EQUAL(timeout_delay(14), 67108864);
	CHECK_EQUAL(timeout_delay(31), 8796093022208);
}

static struct envelope envelope_of(const char *source, const char *destination)
{
	struct envelope envelope = { .source_port = 49152,
				     .destination_port = ROCE_PORT,
				     .traffic_class = 0x68,
				     .hop_limit = 64 };

	CHECK(address_parse(source, &envelope.source));
	CHECK(address_parse(destination, &envelope.destination));
	return envelope;
}

TEST(an_ipv4_grh_ends_in_the_ip_header)
{
	struct envelope envelope = envelope_of("192.0.2.1", "192.0.2.2");
	uint8_t grh[GRH_LENGTH], zeros[GRH_LENGTH - IPV4_LENGTH] = { 0 };

	memset(grh, 0xee, sizeof(grh));
	envelope.ip_id = 0x0102;
	frame_grh(&envelope, 32, grh);
	CHECK(!memcmp(grh, zeros, sizeof(zeros)));
	CHECK(!memcmp(grh + sizeof(zeros),
		      "\x45\x68\0\x40\1\2\x40\0\x40\x11\xb5\x3f\xc0\0\2\1\xc0\0\2\2", IPV4_LENGTH));
}

TEST(an_ipv6_grh_is_the_ip_header)
{
	struct envelope envelope = envelope_of("2001:db8::1", "2001:db8::2");
	uint8_t grh[GRH_LENGTH];

	frame_grh(&envelope, 32, grh);
	CHECK_EQUAL(load64(grh), 0x66800000002c1140);
	CHECK(!memcmp(grh + 8, &envelope.source, 16));
	CHECK(!memcmp(grh + 24, &envelope.destination, 16));
}

static void check_id_is_found(uint16_t id, uint16_t guess, size_t length)
{
	static uint8_t packet[MAX_PACKET_LENGTH + ICRC_LENGTH];
	struct envelope envelope = envelope_of("192.0.2.1", "192.0.2.2");

	packet[id % length]++;
	envelope.ip_id = id;
	icrc_seal(&envelope, packet, length);
	envelope.ip_id = guess;
	CHECK(icrc_verify_any_id(&envelope, packet, length));
	CHECK_EQUAL(envelope.ip_id, id);
}

TEST(the_icrc_gives_away_any_ip_id)
{
	for (uint32_t id = 0; id <= UINT16_MAX; id++)
		check_id_is_found(id, 0, 16);
	for (size_t length = BTH_LENGTH; length <= MAX_PACKET_LENGTH; length++)
		check_id_is_found(length * 40503, length, length);
}

static void check_recall(const struct envelope *envelope, const uint8_t *packet, size_t length)
{
	static struct icrc_memo memo;

	for (int time = 0; time < 2; time++)
		CHECK_EQUAL(icrc_recall(&memo, envelope, packet, length),
			    icrc_compute(envelope, packet, length));
}

TEST(the_memo_notices_a_change_of_any_bit)
{
	struct envelope envelopes[] = { envelope_of("192.0.2.1", "192.0.2.2"),
					envelope_of("2001:db8::1", "2001:db8::2") };
	uint8_t packet[64] = { 4 };

	for (struct envelope *envelope = envelopes; envelope < envelopes + 2; envelope++) {
		for (size_t length = BTH_LENGTH; length <= sizeof(packet); length++)
			check_recall(envelope, packet, length);
		for (size_t flip = 0; flip < 16 * sizeof(packet); flip++) {
			packet[flip / 16] ^= BIT(flip / 2 % 8);
			check_recall(envelope, packet, sizeof(packet));
		}
		for (size_t flip = 0; flip < 16 * sizeof(*envelope); flip++) {
			((uint8_t *)envelope)[flip / 16] ^= BIT(flip / 2 % 8);
			check_recall(envelope, packet, sizeof(packet));
		}
	}
}

TEST(the_icrc_covers_every_bit_but_the_variant_ones)
{
	const struct envelope sent[] = { envelope_of("192.0.2.1", "192.0.2.2"),
					 envelope_of("2001:db8::1", "2001:db8::2") };
	uint8_t packet[300 + ICRC_LENGTH] = { 4 };

	for (size_t i = 0; i < ARRAY_SIZE(sent); i++) {
		icrc_seal(&sent[i], packet, 300);
		for (size_t bit = 0; bit < 8 * sizeof(packet); bit++) {
			struct envelope routed = sent[i];

			routed.hop_limit--;
			routed.traffic_class = 3;
			packet[bit / 8] ^= BIT(bit % 8);
			CHECK_EQUAL(icrc_verify_any_id(&routed, packet, 300), bit / 8 == 4);
			packet[bit / 8] ^= BIT(bit % 8);
		}
	}
}

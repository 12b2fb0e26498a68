/* The packet and MAD codecs: whatever decodes must come back the same from encoding. */
#include "tests/fuzz/input.h"
#include "transport/wire/icrc.h"
#include "transport/wire/mad.h"
#include "transport/wire/packet.h"

static void check_packet(const uint8_t *bytes, size_t length)
{
	struct packet packet, again;
	uint8_t *copy;

	if (packet_decode(&packet, bytes, length))
		return;
	copy = malloc(packet_length(&packet));
	memcpy(packet_encode(&packet, copy), packet.payload, packet.payload_length);
	REQUIRE(!packet_decode(&again, copy, packet_length(&packet)));
	REQUIRE(again.psn == packet.psn && again.dest_qp == packet.dest_qp &&
		again.address == packet.address && again.rkey == packet.rkey &&
		again.immediate == packet.immediate && again.original == packet.original &&
		again.payload_length == packet.payload_length);
	free(copy);
}

static void check_mad(const uint8_t *bytes, size_t length)
{
	uint8_t once[MAD_LENGTH], twice[MAD_LENGTH];
	struct cm_message message;

	if (cm_message_decode(&message, bytes, length))
		return;
	cm_message_encode(&message, once);
	REQUIRE(!cm_message_decode(&message, once, MAD_LENGTH));
	cm_message_encode(&message, twice);
	REQUIRE(!memcmp(once, twice, MAD_LENGTH));
}

static void check_icrc(const uint8_t *bytes, size_t length)
{
	struct envelope envelope = { address_from_ipv4(bytes), address_from_ipv4(bytes + 4) };

	if (icrc_verify_any_id(&envelope, bytes, length))
		REQUIRE(icrc_compute(&envelope, bytes, length) == icrc_load(bytes, length));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	check_packet(bytes, length);
	check_mad(bytes, length);
	check_mad(bytes, min_u64(length, MAD_LENGTH));
	if (length >= BTH_LENGTH + ICRC_LENGTH)
		check_icrc(bytes, length - ICRC_LENGTH);
	return 0;
}

/* The reference traces match, error paths included, and no longer do when they are damaged. */
#include <stdio.h>

#include "tests/replay/outcome.h"
#include "tests/support/suite.h"

static struct trace trace;

static void load(const char *name)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/rxe/%s.pcap", REFERENCE_DIR, name);
	trace = (struct trace){ 0 };
	trace_load(&trace, path);
}

static struct outcome expect(const char *differences)
{
	struct outcome outcome = replay_trace(&trace);

	if (strcmp(outcome.found, differences) != 0)
		fprintf(stderr, "expected \"%s\", seen \"%s\"\n", differences, outcome.found);
	CHECK(!strcmp(outcome.found, differences));
	return outcome;
}

static struct record *record(size_t number)
{
	return trace.records[number - 1];
}

/* As the device itself would have done it, so the ICRC is right. */
#define CHANGE(number, change) (record(number)->frame.packet.change, record_encode(record(number)))

static void flip(size_t number, size_t byte, uint8_t bits)
{
	record(number)->bytes[byte] ^= bits;
	record_seal(record(number));
	rdma_frame_decode(&record(number)->frame);
}

TEST(rxe_matches)
{
	static const struct {
		const char *name;
		unsigned int compared, timeouts;
		unsigned int gaps; /* besides that no set-up is seen */
		const char *differences;
	} traces[] = {
		{ "cm-rping", 12 },
		{ "cm-sidr", 2 },
		{ "rc-access-nak", 4 },
		{ "rc-ack-lost.at-requester", 3, 1 },
		{ "rc-ack-lost.at-responder", 4, 1 },
		{ "rc-atomic", 6 },
		{ "rc-read", 7 },
		/* rxe resumes a READ with a MIDDLE. */
		{ "rc-read-response-lost.at-requester", 10, 1, BIT(GAP_MISSING), "6 opcode" },
		{ "rc-read-response-lost.at-responder", 11, 1, 0, "7 opcode" },
		{ "rc-rnr", 8 },
		{ "rc-send", 8 },
		{ "rc-send-ipv6", 8 },
		{ "rc-send-psn-wrap", 8 },
		{ "rc-seq-nak.at-requester", 10 },
		{ "rc-seq-nak.at-responder", 9, 0, BIT(GAP_MISSING) | BIT(GAP_UNEXPLAINED) },
		{ "rc-write-imm", 9 },
		{ "uc-send", 5 },
		{ "uc-write-imm", 6 },
		{ "ud-send", 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(traces); i++) {
		struct outcome outcome;

		printf("%s\n", traces[i].name);
		load(traces[i].name);
		outcome = expect(traces[i].differences ? traces[i].differences : "");
		CHECK_EQUAL(outcome.compared, traces[i].compared);
		CHECK_EQUAL(outcome.freedoms[FREEDOM_TIMEOUT], traces[i].timeouts);
		CHECK_EQUAL(outcome.gaps & ~BIT(GAP_MIDWAY), traces[i].gaps);
	}
}

/* The number of the nth frame with that opcode. */
static size_t find(const char *opcode, int nth)
{
	for (size_t number = 1; number <= trace.count; number++)
		if (!strcmp(opcode_table[record(number)->frame.packet.opcode].name, opcode) &&
		    !--nth)
			return number;
	suite_fail(__FILE__, __LINE__, opcode);
}

static void expect_at(size_t number, const char *field)
{
	char text[64];

	snprintf(text, sizeof(text), "%zu %s", number, field);
	expect(text);
}

TEST(wrong_msn_is_one_difference)
{
	size_t ack;

	load("cm-rping");
	ack = find("RC_ACK", 1);
	CHANGE(ack, msn += 5);
	expect_at(ack, "msn");
}

TEST(wrong_pad)
{
	load("rc-send");
	flip(2, 1, 0x10);
	expect("2 pad, 2 payload_length, 4 psn, 4 syndrome");
}

TEST(payload_changed_in_a_retransmission)
{
	size_t again;

	load("rc-ack-lost.at-requester");
	again = find("RC_SEND_ONLY", 2);
	flip(again, BTH_LENGTH + 3, 1);
	expect_at(again, "payload");
}

TEST(payload_changed_on_the_way)
{
	load("rc-send");
	record(1)->bytes[100] ^= 1;
	rdma_frame_decode(&record(1)->frame);
	expect("1 icrc");
}

TEST(wrong_opcode_of_a_request)
{
	load("uc-send");
	CHANGE(2, opcode = opcode_find(SERVICE_UC, OPERATION_WRITE, 0));
	expect("2 opcode, 2 placed");
}

TEST(wrong_opcode_of_a_response)
{
	load("rc-read");
	CHANGE(2, opcode = opcode_find(SERVICE_RC, OPERATION_READ_RESPONSE, IS_LAST));
	expect("2 opcode, 2 completion");
}

TEST(reth_is_longer_than_its_write)
{
	load("rc-write-imm");
	CHANGE(1, dma_length += 4);
	expect("3 payload_length, 4 syndrome");
}

TEST(reth_is_shorter_than_its_read)
{
	load("rc-read");
	CHANGE(1, dma_length -= 4);
	expect("5 payload_length, 5 completion");
}

TEST(resumed_read_has_a_wrong_address)
{
	size_t again;

	load("rc-read-response-lost.at-responder");
	again = find("RC_READ_REQUEST", 2);
	CHANGE(again, address += 8);
	expect("6 address, 7 opcode");
}

TEST(solicited_before_the_last_packet)
{
	load("rc-send");
	CHANGE(1, solicited = true);
	expect("1 solicited");
}

TEST(freedoms_are_counted)
{
	struct outcome outcome;

	load("rc-send");
	CHANGE(1, ack_request = true);
	CHANGE(2, fecn = true);
	CHANGE(2, pkey = 0x8001);
	CHANGE(find("RC_ACK", 1), syndrome = 7);
	flip(3, record(3)->frame.length - ICRC_LENGTH - 1, 0xff);
	outcome = expect("");
	CHECK_EQUAL(outcome.freedoms[FREEDOM_ACK_REQUEST], 1);
	CHECK_EQUAL(outcome.freedoms[FREEDOM_ACK_COALESCING], 1);
	CHECK_EQUAL(outcome.freedoms[FREEDOM_CONGESTION], 1);
	CHECK_EQUAL(outcome.freedoms[FREEDOM_PARTITION], 1);
	CHECK_EQUAL(outcome.freedoms[FREEDOM_CREDITS], 1);
	CHECK_EQUAL(outcome.freedoms[FREEDOM_PAD_BYTES], 1);
}

TEST(no_missing_frames_make_a_difference)
{
	static const char *const names[] = { "rc-send",	  "rc-write-imm", "rc-read",
					     "rc-atomic", "rc-rnr",	  "rc-seq-nak.at-requester",
					     "uc-send",	  "uc-write-imm", "rc-access-nak" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		for (unsigned int lost = 0, count = 1; lost < BIT(count); lost++) {
			struct outcome outcome;

			load(names[i]);
			count = (unsigned int)trace.count;
			for (unsigned int number = count; number; number--)
				if (lost & BIT(number - 1))
					trace_remove(&trace, number);
			outcome = replay_trace(&trace);
			if (outcome.differences)
				fprintf(stderr, "%s without 0x%x: %s\n", names[i], lost,
					outcome.found);
			CHECK_EQUAL(outcome.differences, 0);
		}
}

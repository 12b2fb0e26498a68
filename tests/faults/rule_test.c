#include <errno.h>
#include <string.h>

#include "provider/faults/rulebook.h"
#include "tests/support/suite.h"

static struct rule parsed(const char *text)
{
	struct rule_error error;
	struct rule rule;

	CHECK_EQUAL(rule_parse(&rule, text, &error), 0);
	return rule;
}

TEST(values_have_their_units)
{
	CHECK_EQUAL(parsed("drop rate=0.25%").values[KEY_RATE], RATE_SCALE / 400);
	CHECK_EQUAL(parsed(" delay\ttime=1.5ms dir=rx ").values[KEY_TIME], 1500 * MICROSECOND);
	CHECK_EQUAL(parsed("fail verb=ibv_reg_mr errno=ENOMEM nth=2").values[KEY_ERRNO], ENOMEM);
	CHECK_EQUAL(parsed("complete status=IBV_WC_RETRY_EXC_ERR").values[KEY_STATUS], 12);
	CHECK_EQUAL(parsed("drop qp=010").values[KEY_QP], 10);
	CHECK(parsed("drop psn=+3").psn_is_offset);
	CHECK(same_verb(parsed("fail verb=ibv_reg_mr_iova2").verb, "ibv_reg_mr"));
	CHECK(same_verb(parsed("fail verb=ibv_query_device").verb, "ibv_query_device_ex"));
}

TEST(op_names_operations_opcodes_and_messages)
{
	struct rule rule = parsed("drop op=ACK,write_last,UD_SEND_ONLY,SIDR_REQ");

	CHECK(rule.topics[0x11] && !rule.topics[TOPIC_NAK] && !rule.topics[TOPIC_RNR]);
	CHECK(rule.topics[0x08] && rule.topics[0x28] && !rule.topics[0x06]);
	CHECK(rule.topics[0x64] && !rule.topics[0x04]);
	CHECK(rule.topics[TOPIC_CM + 7] && !rule.topics[TOPIC_CM]);
}

TEST(a_bad_rule_is_refused_at_its_wrong_word)
{
	static const char *const cases[][2] = {
		{ "lose rate=5%", "lose" },
		{ "drop rat=5%", "rat=5%" },
		{ "drop rate=5", "rate=5" },
		{ "drop rate=100.1%", "rate=100.1%" },
		{ "drop nth=0 op=ACK", "nth=0" },
		{ "drop nth=18446744073709551617", "nth=18446744073709551617" },
		{ "drop nth=1 nth=2", "nth=2" },
		{ "drop nth=1 count=2", "count=2" },
		{ "drop op=ACK,", "op=ACK," },
		{ "drop ACK", "ACK" },
		{ "drop errno=EIO", "errno=EIO" },
		{ " delay dir=rx", "delay" },
		{ "delay time=10", "time=10" },
		{ "fail verb=ibv_nothing", "verb=ibv_nothing" },
		{ "complete status=0", "status=0" },
		{ "rewrite op=ACK wr_id=0", "op=ACK" },
		{ "rewrite opcode=8", "opcode=8" },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rule_error error;
		struct rule rule;

		CHECK_EQUAL(rule_parse(&rule, cases[i][0], &error), -EINVAL);
		CHECK_EQUAL(error.length, strlen(cases[i][1]));
		CHECK(!strncmp(cases[i][0] + error.offset, cases[i][1], error.length));
	}
}

/* A bit for each of 32 packets, a millisecond apart, that the rule fires on. */
static uint32_t firings(const char *text)
{
	static const struct rulebook book;
	struct ledger_rule record = { 0 };
	struct booked_rule booked = { parsed(text), &record };
	uint32_t bits = 0;

	for (uint32_t i = 0; i < 32; i++)
		if (rule_fires(&book, &booked,
			       &(struct occasion){ .now = i * MILLISECOND,
						   .direction = DIRECTION_TX,
						   .qpn = 7,
						   .nth_qp = 1 + i % 2,
						   .psn = 100 + i,
						   .psn_offset = i }))
			bits |= BIT(i);
	CHECK_EQUAL(record.fired, __builtin_popcount(bits));
	return bits;
}

TEST(conditions_pick_and_count)
{
	CHECK_EQUAL(firings("drop nth=3"), 0x4);
	CHECK_EQUAL(firings("drop after=4 count=3"), 0x70);
	CHECK_EQUAL(firings("drop every=4"), 0x88888888);
	CHECK_EQUAL(firings("drop nth_qp=2 nth=2"), 0x8);
	CHECK_EQUAL(firings("drop at=8ms for=4ms"), 0xf00);
	CHECK_EQUAL(firings("drop psn=101"), 0x2);
	CHECK_EQUAL(firings("drop psn=+4 qp=7"), 0x10);
	CHECK_EQUAL(firings("drop qp=8") | firings("drop dir=rx") | firings("drop rate=0%"), 0);
	CHECK_EQUAL(firings("down after=4"), 0x10);
}

TEST(a_rate_is_met)
{
	static const struct rulebook book;
	struct ledger_rule record = { 0 };
	struct booked_rule booked = { parsed("drop rate=5%"), &record };

	for (int i = 0; i < 100000; i++)
		rule_fires(&book, &booked, &(struct occasion){ 0 });
	CHECK(record.fired > 4700 && record.fired < 5300);
}

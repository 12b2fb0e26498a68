#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/suite.h"
#include "tools/conform/script/parse.h"

static const char example[] = "# Its purpose.\r\n"
			      "qp UC mtu=1024 # and a remark\n"
			      "\n"
			      "\tpost SEND id=0x10 len=8 fence\n"
			      "expect SEND_ONLY psn=1|2 solicited=0";

TEST(a_script_becomes_steps)
{
	struct mistake mistake;
	struct script script;

	CHECK_EQUAL(script_parse(&script, example, strlen(example), &mistake), 0);
	CHECK(!strcmp(script.purpose, "Its purpose."));
	CHECK_EQUAL(script.count, 3);
	CHECK_EQUAL(script.steps[1].line, 4);
	CHECK(!strcmp(step_text(&script.steps[1]).text, "post SEND id=16 len=8 fence"));
	CHECK(!strcmp(step_text(&script.steps[2]).text, "expect UC_SEND_ONLY psn=1|2 solicited=0"));
	script_free(&script);
}

TEST(a_mistake_is_told_with_its_line)
{
	static const struct {
		const char *text;
		unsigned int line;
		const char *words;
	} cases[] = {
		{ "", 1, "no statement" },
		{ "silence", 1, "comes first" },
		{ "qp RC\nqp RC", 2, "one 'qp'" },
		{ "qp", 1, "needs its type" },
		{ "qp RC mtu=300", 1, "mtu is" },
		{ "qp RC state=ERR", 1, "starts in" },
		{ "qp RC retry", 1, "needs a value" },
		{ "qp RC retry=8", 1, "from 0 to 7" },
		{ "qp RC retry=-0", 1, "from 0 to 7" },
		{ "qp RC retry=1 retry=1", 1, "twice" },
		{ "qp RC retry=1|2", 1, "at most 1" },
		{ "qp RC qpn=1", 1, "no field" },
		{ "qp RC\n\nok", 3, "not a statement" },
		{ "qp RC\nrecv", 2, "needs len=" },
		{ "qp RC\nrecv at=65535 len=2", 2, "runs past" },
		{ "qp RC\nstore at=65529 word=1", 2, "runs past" },
		{ "qp RC\nstore word=0x10000000000000000", 2, "bad word" },
		{ "qp RC\nmemory len=8", 2, "needs word=" },
		{ "qp UD\nexpect SEND_FIRST", 2, "not an opcode" },
		{ "qp RC\nexpect SEND_ONLY imm=1", 2, "has no imm" },
		{ "qp RC\nexpect ACK code=1", 2, "only a NAK" },
		{ "qp RC\nexpect ACK psn=1|2|3|4|5", 2, "at most 4" },
		{ "qp RC\ninject SEND_ONLY psn=1 len=4097", 2, "at most 4096" },
		{ "qp RC\ncompletion FINE", 2, "bad status" },
		{ "qp RC\n# \033[2J", 2, "control character" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct mistake mistake;
		struct script script;

		CHECK_EQUAL(script_parse(&script, cases[i].text, strlen(cases[i].text), &mistake),
			    -EINVAL);
		CHECK_EQUAL(mistake.line, cases[i].line);
		CHECK(strstr(mistake.text, cases[i].words));
	}
}

/* The copy has no terminator, so a sanitizer sees any reading past its end. */
TEST(any_damaged_byte_gives_steps_or_a_mistake)
{
	size_t length = strlen(example);
	char *text = malloc(length);

	CHECK(text);
	for (size_t change = 0; change < length * 256; change++) {
		struct mistake mistake;
		struct script script;

		for (size_t i = 0; i < length; i++)
			text[i] = i == change / 256 ? (char)change : example[i];
		if (script_parse(&script, text, length, &mistake))
			CHECK(mistake.line && *mistake.text);
		else
			CHECK_EQUAL(script.steps[0].verb, VERB_QP);
		script_free(&script);
	}
	free(text);
}

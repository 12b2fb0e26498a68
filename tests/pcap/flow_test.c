/* The model's losses and repeats, and that a snap length adds none. */
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>

#include "pcap/messages/messages.h"
#include "tests/pcap/trace.h"
#include "tests/support/suite.h"

/* Such as "3 nak, <5 gap", where < is a missing packet's place; "7=3", frame 7 repeats frame 3. */
struct story {
	char losses[256], repeats[256], operations[1024];
	uint64_t counts[RULE_COUNT];
};

static struct story story;
static struct trace trace;

#define TELL(text, format, ...) \
	snprintf((text) + strlen(text), sizeof(text) - strlen(text), "%s" format, \
		 (text)[0] ? ", " : "", __VA_ARGS__)

static void note_loss(struct flows *flows, const struct loss *loss)
{
	TELL(story.losses, "%s%" PRIu64 " %s", loss->is_missing ? "<" : "", loss->frame,
	     loss_terms[loss->kind].name);
}

static void note_message(struct messages *messages, const struct message *message)
{
	if (strcmp(message->service, "CM") != 0 && strcmp(message->service, "MAD") != 0)
		TELL(story.operations, "%" PRIu64 " %s %s", message->first_frame,
		     message->operation, message->status);
}

static void note_finding(struct checker *checker, const struct finding *finding)
{
	story.counts[finding->rule]++;
}

/* `captured` counts from the BTH. */
static struct story follow(size_t captured)
{
	struct messages messages;
	struct checker checker;

	story = (struct story){ 0 };
	CHECK(checker_init(&checker, note_finding));
	CHECK(messages_init(&messages, note_message));
	checker.flows.report_loss = note_loss;
	for (size_t i = 0; i < trace.count; i++) {
		struct rdma_frame frame = trace.records[i]->frame;
		const struct sighting *seen = &checker.flows.sighting;

		frame.number = i + 1;
		frame.captured = min_u64(frame.captured, captured);
		rdma_frame_decode(&frame);
		checker_add(&checker, &frame);
		messages_add(&messages, &frame, seen);
		if (seen->repeats_frame)
			TELL(story.repeats, "%zu=%" PRIu64, i + 1, seen->repeats_frame);
	}
	checker_finish(&checker);
	messages_finish(&messages);
	checker_release(&checker);
	return story;
}

static void unload(void)
{
	trace_release(&trace);
	records_release();
}

static void load(const char *name)
{
	char path[256];

	snprintf(path, sizeof(path), REFERENCE_DIR "/rxe/%s.pcap", name);
	unload();
	trace_load(&trace, path);
}

static void check_text(const char *seen, const char *expected)
{
	if (strcmp(seen, expected) != 0)
		fprintf(stderr, "expected \"%s\", seen \"%s\"\n", expected, seen);
	CHECK(!strcmp(seen, expected));
}

static void expect(const char *losses, const char *repeats)
{
	follow(SIZE_MAX);
	check_text(story.losses, losses);
	check_text(story.repeats, repeats);
	unload();
}

TEST(each_loss_is_named_at_either_end)
{
	static const char *const cases[][3] = {
		{ "rc-seq-nak.at-requester", "3 nak", "7=3, 8=4, 9=5" },
		{ "rc-seq-nak.at-responder", "<3 nak", "7=3, 8=4" },
		{ "rc-ack-lost.at-requester", "1 timeout", "2=1" },
		{ "rc-ack-lost.at-responder", "2 response", "3=1" },
		{ "rc-read-response-lost.at-requester", "<3 response", "5=1" },
		{ "rc-read-response-lost.at-responder", "3 response", "6=1" },
		{ "rc-rnr", "", "3=1, 5=3, 7=5" },
		{ "rc-access-nak", "", "" },
		{ "cm-rping", "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		load(cases[i][0]);
		expect(cases[i][1], cases[i][2]);
	}
}

TEST(last_request_is_unanswered)
{
	load("rc-send");
	trace_remove(&trace, 8);
	expect("7 unanswered", "");
}

TEST(frame_that_the_sniffer_dropped_is_no_loss)
{
	load("rc-send");
	trace_remove(&trace, 8);
	trace_remove(&trace, 2);
	expect("", "");
}

TEST(one_direction_is_no_loss)
{
	load("rc-send");
	for (size_t number = trace.count; number; number--)
		if (packet_has(&trace.records[number - 1]->frame.packet, IS_RESPONSE))
			trace_remove(&trace, number);
	expect("", "");
}

TEST(unreliable_gap_is_a_loss)
{
	load("uc-send");
	trace_remove(&trace, 2);
	expect("<2 gap", "");
}

static void check_snapped(const struct story *whole, size_t captured)
{
	static const enum rule same[] = { RULE_MISSING_FRAMES, RULE_REORDERED, RULE_RETRANSMISSION,
					  RULE_ONE_DIRECTION };

	follow(captured);
	check_text(story.losses, whole->losses);
	check_text(story.repeats, whole->repeats);
	check_text(story.operations, whole->operations);
	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		CHECK(story.counts[same[i]] <= whole->counts[same[i]]);
	for (int rule = 0; rule < RULE_COUNT; rule++)
		CHECK(rules[rule].class != CLASS_VIOLATION || !story.counts[rule]);
}

TEST(snap_length_changes_nothing)
{
	glob_t found;

	CHECK(!glob(REFERENCE_DIR "/*/*.pcap", 0, NULL, &found));
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct story whole;

		unload();
		trace_load(&trace, found.gl_pathv[i]);
		whole = follow(SIZE_MAX);
		for (size_t captured = BTH_LENGTH + 1; captured < 100; captured += 9)
			check_snapped(&whole, captured);
	}
	unload();
	globfree(&found);
}

/* The packets from `first` to `last` as the sender's host shows them: one frame, with a checksum.
 */
static void join_run(size_t first, size_t last)
{
	struct record *run = trace.records[first - 1];

	for (size_t number = last; number > first; number--) {
		run->frame.length += trace.records[number - 1]->frame.length;
		trace_remove(&trace, number);
	}
	run->headers[run->frame.headers_length - 1] = 1;
}

static void expect_untroubled(const char *operations)
{
	follow(86);
	check_text(story.losses, "");
	check_text(story.operations, operations);
	for (int rule = 0; rule < RULE_COUNT; rule++)
		CHECK(rule == RULE_CUT_SHORT || !story.counts[rule]);
	unload();
}

TEST(cut_run_of_requests_is_no_gap)
{
	load("rc-send");
	join_run(1, 3);
	expect_untroubled("1 SEND ok, 3 SEND ok, 5 SEND ok");
}

TEST(cut_run_of_responses_is_no_loss)
{
	load("rc-read-response-lost.at-responder");
	while (trace.count > 5)
		trace_remove(&trace, 6);
	join_run(3, 5);
	expect_untroubled("1 READ ok");
}

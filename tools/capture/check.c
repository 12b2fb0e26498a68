/* `uroce check`: the checker's findings as text, JSON or JUnit. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "pcap/check/checker.h"
#include "tools/capture/flow_json.h"
#include "tools/capture/input.h"
#include "tools/report/junit.h"

/* For each rule. The rest are counted, so that memory does not follow the number of packets. */
enum {
	KEPT_FINDINGS = 1000,
	PRINTED_VIOLATIONS = 20,
	PRINTED_REMARKS = 3
};

struct report {
	struct checker checker;
	struct reader reader;
	const char *path;
	struct finding kept[RULE_COUNT][KEPT_FINDINGS];
};

static void keep(struct checker *checker, const struct finding *finding)
{
	uint64_t count = checker->counts[finding->rule];

	if (count <= KEPT_FINDINGS)
		container_of(checker, struct report, checker)->kept[finding->rule][count - 1] =
			*finding;
}

static void print_findings(FILE *file, const struct report *report, enum rule rule, uint64_t most)
{
	uint64_t count = report->checker.counts[rule];

	for (uint64_t i = 0; i < min_u64(count, most); i++) {
		const struct finding *finding = &report->kept[rule][i];
		const struct flow *flow = finding->flow;

		fprintf(file, "    frame %" PRIu64, finding->frame);
		if (flow)
			fprintf(file, ", %s > %s QP 0x%06x",
				rdma_frame_address(flow->carrier, &flow->source).text,
				rdma_frame_address(flow->carrier, &flow->destination).text,
				flow->dest_qp);
		if (finding->expected[0])
			fprintf(file, ": expected %s, seen %s\n", finding->expected, finding->seen);
		else
			fprintf(file, ": %s\n", finding->seen);
	}
	if (count > most)
		fprintf(file, "    and %" PRIu64 " more\n", count - most);
}

static void print_text(const struct report *report)
{
	static const char *const headings[] = { "Violations", "Lawful trouble", "Not checked" };
	const struct checker *checker = &report->checker;

	for (int class = 0; class < CLASS_COUNT; class ++) {
		if (checker_count(checker, class))
			printf("%s:\n", headings[class]);
		for (int rule = 0; rule < RULE_COUNT; rule++) {
			if ((int)rules[rule].class != class || !checker->counts[rule])
				continue;
			printf("  %s (%" PRIu64 "): %s\n", rules[rule].name, checker->counts[rule],
			       rules[rule].text);
			print_findings(stdout, report, rule,
				       class == CLASS_VIOLATION ? PRINTED_VIOLATIONS
								: PRINTED_REMARKS);
		}
	}
	printf("frames: %" PRIu64 ", RDMA packets: %" PRIu64 ", violations: %" PRIu64 "\n",
	       report->reader.frames, report->reader.packets,
	       checker_count(checker, CLASS_VIOLATION));
}

static void add_finding(struct json *json, const struct finding *finding)
{
	json_begin_object(json, NULL);
	json_string(json, "rule", rules[finding->rule].name);
	json_string(json, "class", finding_class_names[rules[finding->rule].class]);
	json_unsigned(json, "frame", finding->frame);
	if (finding->flow)
		add_flow_ends(json, finding->flow);
	if (finding->expected[0])
		json_string(json, "expected", finding->expected);
	json_string(json, "seen", finding->seen);
	json_end(json);
}

static void print_json(const struct report *report)
{
	const struct checker *checker = &report->checker;
	struct json json = { stdout, .is_spaced = true };

	json_begin_object(&json, NULL);
	json_break_lines(&json);
	json_string(&json, "file", report->path);
	json_unsigned(&json, "frames", report->reader.frames);
	json_unsigned(&json, "packets", report->reader.packets);
	input_add_omissions(&json, &report->reader);
	json_unsigned(&json, "violations", checker_count(checker, CLASS_VIOLATION));
	json_unsigned(&json, "losses", checker->flows.losses);
	json_begin_object(&json, "counts");
	for (int rule = 0; rule < RULE_COUNT; rule++)
		if (checker->counts[rule])
			json_unsigned(&json, rules[rule].name, checker->counts[rule]);
	json_end(&json);
	json_begin_array(&json, "findings");
	json_break_lines(&json);
	for (int rule = 0; rule < RULE_COUNT; rule++)
		for (uint64_t i = 0; i < min_u64(checker->counts[rule], KEPT_FINDINGS); i++)
			add_finding(&json, &report->kept[rule][i]);
	json_end(&json);
	json_end(&json);
}

static int write_junit(const struct report *report, const char *path, struct complaint *complaint)
{
	struct junit junit;
	int error = junit_open(&junit, path, report->path, complaint);

	for (int rule = 0; !error && path && rule < RULE_COUNT; rule++) {
		static const enum junit_outcome outcomes[] = { JUNIT_FAILED, JUNIT_PASSED,
							       JUNIT_SKIPPED };
		bool has_fired = report->checker.counts[rule];
		char details[8192] = "";
		FILE *text = fmemopen(details, sizeof(details) - 1, "w");

		if (text) {
			print_findings(text, report, rule, PRINTED_VIOLATIONS);
			fclose(text);
		}
		if (has_fired || rules[rule].class == CLASS_VIOLATION)
			junit_add(&junit, rules[rule].name,
				  has_fired ? outcomes[rules[rule].class] : JUNIT_PASSED,
				  rules[rule].text, details);
	}
	return error ? error : junit_close(&junit, complaint);
}

static void take(struct reader *reader, const struct rdma_frame *frame)
{
	checker_add(&container_of(reader, struct report, reader)->checker, frame);
}

static int check(struct report *report, const struct options *options, char **operands,
		 struct complaint *complaint)
{
	int error = input_read(&report->reader, take, options, operands, complaint);

	if (error)
		return error;
	report->path = operands[0];
	checker_finish(&report->checker);
	(options->json ? print_json : print_text)(report);
	error = write_junit(report, options->junit, complaint);
	return error ? error : checker_count(&report->checker, CLASS_VIOLATION) != 0;
}

ENTRY subcommand_function check_entry;

int check_entry(struct options *options, char **operands, struct complaint *complaint)
{
	struct report *report = calloc(1, sizeof(*report));
	int status = complain(complaint, -ENOMEM, "out of memory");

	if (!report)
		return status;
	if (checker_init(&report->checker, keep))
		status = check(report, options, operands, complaint);
	checker_release(&report->checker);
	free(report);
	return status;
}

/* `uroce check`: the checker's findings as text, JSON or JUnit. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "pcap/check/checker.h"
#include "tools/trace/input.h"
#include "tools/trace/junit.h"
#include "tools/trace/quote.h"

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

static void print_json_finding(const struct finding *finding)
{
	const struct flow *flow = finding->flow;

	printf("{\"rule\": \"%s\", \"class\": \"%s\", \"frame\": %" PRIu64,
	       rules[finding->rule].name, finding_class_names[rules[finding->rule].class],
	       finding->frame);
	if (flow)
		printf(", \"source\": \"%s\", \"destination\": \"%s\", \"qp\": %u",
		       rdma_frame_address(flow->carrier, &flow->source).text,
		       rdma_frame_address(flow->carrier, &flow->destination).text, flow->dest_qp);
	if (finding->expected[0]) {
		printf(", \"expected\": ");
		put_json_string(stdout, finding->expected);
	}
	printf(", \"seen\": ");
	put_json_string(stdout, finding->seen);
	putchar('}');
}

static void print_json(const struct report *report)
{
	const struct checker *checker = &report->checker;
	const char *separator = "";

	printf("{\n  \"file\": ");
	put_json_string(stdout, report->path);
	printf(",\n  \"frames\": %" PRIu64 ",\n  \"packets\": %" PRIu64
	       ",\n  \"cut_off\": %s,\n  \"violations\": %" PRIu64 ",\n  \"counts\": {",
	       report->reader.frames, report->reader.packets,
	       report->reader.problem[0] ? "true" : "false",
	       checker_count(checker, CLASS_VIOLATION));
	for (int rule = 0; rule < RULE_COUNT; rule++) {
		if (!checker->counts[rule])
			continue;
		printf("%s\"%s\": %" PRIu64, separator, rules[rule].name, checker->counts[rule]);
		separator = ", ";
	}
	printf("},\n  \"findings\": [");
	separator = "";
	for (int rule = 0; rule < RULE_COUNT; rule++)
		for (uint64_t i = 0; i < min_u64(checker->counts[rule], KEPT_FINDINGS); i++) {
			printf("%s\n    ", separator);
			print_json_finding(&report->kept[rule][i]);
			separator = ",";
		}
	printf("\n  ]\n}\n");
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

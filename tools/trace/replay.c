/* `uroce replay`: the replay's results as text, JSON or JUnit. */
#include "pcap/replay/replay.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "tools/trace/input.h"
#include "tools/trace/junit.h"
#include "tools/trace/quote.h"

/* The rest are counted, so that memory does not follow the number of packets. */
enum {
	KEPT_DIFFERENCES = 1000,
	PRINTED_DIFFERENCES = 20 /* for each flow */
};

struct report {
	struct replay replay;
	struct reader reader;
	const char *path;
	struct difference kept[KEPT_DIFFERENCES];
};

struct flow_name {
	char text[160];
};

static void keep(struct replay *replay, const struct difference *difference)
{
	if (replay->differences <= KEPT_DIFFERENCES)
		container_of(replay, struct report, replay)->kept[replay->differences - 1] =
			*difference;
}

static size_t kept_count(const struct report *report)
{
	return min_u64(report->replay.differences, KEPT_DIFFERENCES);
}

static struct flow_name name_of(const struct flow *flow)
{
	struct flow_name name;

	snprintf(name.text, sizeof(name.text), "%s > %s %s QP 0x%06x",
		 rdma_frame_address(flow->carrier, &flow->source).text,
		 rdma_frame_address(flow->carrier, &flow->destination).text,
		 service_name(flow->service), flow->dest_qp);
	return name;
}

static void print_operations(FILE *file, const struct tally *tally, const char *quote)
{
	const char *separator = "";

	for (int operation = 0; operation < OPERATION_COUNT; operation++) {
		if (!(tally->operations & BIT(operation)))
			continue;
		fprintf(file, "%s%s%s%s", separator, quote, operation_name(operation), quote);
		separator = ", ";
	}
}

static void print_flow(FILE *file, const struct report *report, const struct flow *flow)
{
	const struct tally *tally = replay_tally(flow);
	uint64_t printed = 0;

	fprintf(file, "%s: %" PRIu64 " of %" PRIu64 " packets compared%s", name_of(flow).text,
		tally->compared, tally->packets, tally->compared ? ": " : "");
	print_operations(file, tally, "");
	fputc('\n', file);
	for (int gap = 0; gap < GAP_COUNT; gap++)
		if (tally->gap_frames[gap])
			fprintf(file, "  %s, from frame %" PRIu64 ": %s\n", gap_terms[gap].name,
				tally->gap_frames[gap], gap_terms[gap].text);
	for (size_t i = 0; i < kept_count(report) && printed < PRINTED_DIFFERENCES; i++) {
		const struct difference *difference = &report->kept[i];

		if (difference->flow != flow)
			continue;
		fprintf(file, "  frame %" PRIu64 " differs in %s: uroce %s, captured %s\n",
			difference->frame, difference->field, difference->ours, difference->theirs);
		printed++;
	}
	if (tally->differences > printed)
		fprintf(file, "  and %" PRIu64 " more differences\n", tally->differences - printed);
}

static void print_text(const struct report *report)
{
	const struct replay *replay = &report->replay;

	list_for_each(node, &replay->flows.all)
		if (replay_tally(container_of(node, struct flow, link))->packets)
			print_flow(stdout, report, container_of(node, struct flow, link));
	for (int freedom = 0; freedom < FREEDOM_COUNT; freedom++)
		if (replay->freedoms[freedom])
			printf("freedom %s (%" PRIu64 "): %s\n", freedom_terms[freedom].name,
			       replay->freedoms[freedom], freedom_terms[freedom].text);
	printf("RDMA packets: %" PRIu64 ", left out: %" PRIu64 ", compared: %" PRIu64
	       ", differences: %" PRIu64 "\n",
	       report->reader.packets, replay->left_out, replay->compared, replay->differences);
}

static void print_json_counts(const struct term *terms, const uint64_t *values, int count)
{
	const char *separator = "";

	putchar('{');
	for (int i = 0; i < count; i++) {
		if (!values[i])
			continue;
		printf("%s\"%s\": %" PRIu64, separator, terms[i].name, values[i]);
		separator = ", ";
	}
	putchar('}');
}

static void print_json_ends(const char *separator, const struct flow *flow)
{
	printf("%s\n    {\"source\": \"%s\", \"destination\": \"%s\", \"qp\": %u", separator,
	       rdma_frame_address(flow->carrier, &flow->source).text,
	       rdma_frame_address(flow->carrier, &flow->destination).text, flow->dest_qp);
}

static void print_json_flows(const struct replay *replay)
{
	const char *separator = "";

	list_for_each(node, &replay->flows.all) {
		const struct flow *flow = container_of(node, struct flow, link);
		const struct tally *tally = replay_tally(flow);

		if (!tally->packets)
			continue;
		print_json_ends(separator, flow);
		printf(", \"service\": \"%s\", \"packets\": %" PRIu64 ", \"compared\": %" PRIu64
		       ", \"differences\": %" PRIu64 ", \"operations\": [",
		       service_name(flow->service), tally->packets, tally->compared,
		       tally->differences);
		print_operations(stdout, tally, "\"");
		printf("], \"gaps\": ");
		print_json_counts(gap_terms, tally->gap_frames, GAP_COUNT);
		putchar('}');
		separator = ",";
	}
}

static void print_json(const struct report *report)
{
	const struct replay *replay = &report->replay;

	printf("{\n  \"file\": ");
	put_json_string(stdout, report->path);
	printf(",\n  \"packets\": %" PRIu64 ",\n  \"cut_off\": %s,\n  \"left_out\": %" PRIu64
	       ",\n  \"compared\": %" PRIu64 ",\n  \"differences\": %" PRIu64 ",\n  \"freedoms\": ",
	       report->reader.packets, report->reader.problem[0] ? "true" : "false",
	       replay->left_out, replay->compared, replay->differences);
	print_json_counts(freedom_terms, replay->freedoms, FREEDOM_COUNT);
	printf(",\n  \"flows\": [");
	print_json_flows(replay);
	printf("\n  ],\n  \"findings\": [");
	for (size_t i = 0; i < kept_count(report); i++) {
		const struct difference *difference = &report->kept[i];

		print_json_ends(i ? "," : "", difference->flow);
		printf(", \"frame\": %" PRIu64
		       ", \"field\": \"%s\", \"uroce\": \"%s\", \"captured\": \"%s\"}",
		       difference->frame, difference->field, difference->ours, difference->theirs);
	}
	printf("\n  ]\n}\n");
}

static void add_case(struct junit *junit, const struct report *report, const struct flow *flow)
{
	const struct tally *tally = replay_tally(flow);
	enum junit_outcome outcome = tally->compared ? JUNIT_PASSED : JUNIT_SKIPPED;
	char details[8192] = "";
	FILE *text = fmemopen(details, sizeof(details) - 1, "w");

	if (text) {
		print_flow(text, report, flow);
		fclose(text);
	}
	junit_add(junit, name_of(flow).text, tally->differences ? JUNIT_FAILED : outcome,
		  tally->differences ? "the device differs from uroce" : "it cannot be replayed",
		  details);
}

static int write_junit(const struct report *report, const char *path, struct complaint *complaint)
{
	struct junit junit;
	int error = junit_open(&junit, path, report->path, complaint);

	if (error || !path)
		return error;
	list_for_each(node, &report->replay.flows.all)
		if (replay_tally(container_of(node, struct flow, link))->packets)
			add_case(&junit, report, container_of(node, struct flow, link));
	return junit_close(&junit, complaint);
}

static void take(struct reader *reader, const struct rdma_frame *frame)
{
	replay_add(&container_of(reader, struct report, reader)->replay, frame);
}

static int run(struct report *report, const struct options *options, char **operands,
	       struct complaint *complaint)
{
	int error = input_read(&report->reader, take, options, operands, complaint);

	if (error)
		return error;
	report->path = operands[0];
	replay_finish(&report->replay);
	(options->json ? print_json : print_text)(report);
	fflush(stdout);
	error = write_junit(report, options->junit, complaint);
	if (error)
		return error;
	if (report->replay.differences)
		return 1;
	if (!report->replay.compared)
		return complain(complaint, -ENODATA,
				"%.200s has no RC, UC or UD traffic that can be replayed",
				report->path);
	return 0;
}

ENTRY subcommand_function replay_entry;

int replay_entry(struct options *options, char **operands, struct complaint *complaint)
{
	struct report *report = calloc(1, sizeof(*report));
	int status = complain(complaint, -ENOMEM, "out of memory");

	if (!report)
		return status;
	if (replay_init(&report->replay, keep))
		status = run(report, options, operands, complaint);
	replay_release(&report->replay);
	free(report);
	return status;
}

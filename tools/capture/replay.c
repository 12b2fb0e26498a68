/* `uroce replay`: the replay's results as text, JSON or JUnit. */
#include "pcap/replay/replay.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "tools/capture/flow_json.h"
#include "tools/capture/input.h"
#include "tools/report/junit.h"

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

static void print_operations(FILE *file, const struct tally *tally)
{
	const char *separator = "";

	for (int operation = 0; operation < OPERATION_COUNT; operation++) {
		if (!(tally->operations & BIT(operation)))
			continue;
		fprintf(file, "%s%s", separator, operation_name(operation));
		separator = ", ";
	}
}

static void print_flow(FILE *file, const struct report *report, const struct flow *flow)
{
	const struct tally *tally = replay_tally(flow);
	uint64_t printed = 0;

	fprintf(file, "%s: %" PRIu64 " of %" PRIu64 " packets compared%s", name_of(flow).text,
		tally->compared, tally->packets, tally->compared ? ": " : "");
	print_operations(file, tally);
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

static void add_counts(struct json *json, const char *key, const struct term *terms,
		       const uint64_t *values, int count)
{
	json_begin_object(json, key);
	for (int i = 0; i < count; i++)
		if (values[i])
			json_unsigned(json, terms[i].name, values[i]);
	json_end(json);
}

static void add_flow(struct json *json, const struct flow *flow)
{
	const struct tally *tally = replay_tally(flow);

	if (!tally->packets)
		return;
	json_begin_object(json, NULL);
	add_flow_ends(json, flow);
	json_string(json, "service", service_name(flow->service));
	json_unsigned(json, "packets", tally->packets);
	json_unsigned(json, "compared", tally->compared);
	json_unsigned(json, "differences", tally->differences);
	json_begin_array(json, "operations");
	for (int operation = 0; operation < OPERATION_COUNT; operation++)
		if (tally->operations & BIT(operation))
			json_string(json, NULL, operation_name(operation));
	json_end(json);
	add_counts(json, "gaps", gap_terms, tally->gap_frames, GAP_COUNT);
	json_end(json);
}

static void add_difference(struct json *json, const struct difference *difference)
{
	json_begin_object(json, NULL);
	add_flow_ends(json, difference->flow);
	json_unsigned(json, "frame", difference->frame);
	json_string(json, "field", difference->field);
	json_string(json, "uroce", difference->ours);
	json_string(json, "captured", difference->theirs);
	json_end(json);
}

static void print_json(const struct report *report)
{
	const struct replay *replay = &report->replay;
	struct json json = { stdout, .is_spaced = true };

	json_begin_object(&json, NULL);
	json_break_lines(&json);
	json_string(&json, "file", report->path);
	json_unsigned(&json, "packets", report->reader.packets);
	input_add_omissions(&json, &report->reader);
	json_unsigned(&json, "left_out", replay->left_out);
	json_unsigned(&json, "compared", replay->compared);
	json_unsigned(&json, "differences", replay->differences);
	add_counts(&json, "freedoms", freedom_terms, replay->freedoms, FREEDOM_COUNT);
	json_begin_array(&json, "flows");
	json_break_lines(&json);
	list_for_each(node, &replay->flows.all)
		add_flow(&json, container_of(node, struct flow, link));
	json_end(&json);
	json_begin_array(&json, "findings");
	json_break_lines(&json);
	for (size_t i = 0; i < kept_count(report); i++)
		add_difference(&json, &report->kept[i]);
	json_end(&json);
	json_end(&json);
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
	if (!report->replay.compared && report->replay.headers_cut)
		return complain(
			complaint, -ENODATA,
			"%.200s cannot be replayed: the snap length has cut its requests' headers",
			report->path);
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

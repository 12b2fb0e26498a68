#include "tools/capture/input.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* `uroce` compares this with its own, to refuse a module of another build. */
ENTRY const size_t options_size = sizeof(struct options);

int input_open(struct reader *reader, const struct options *options, char **operands,
	       struct complaint *complaint)
{
	if (!operands[0] || operands[1])
		return complain(complaint, -EINVAL,
				"give one capture file, or - for standard input");
	if (!reader_open(reader, operands[0],
			 options->settings.port ? options->settings.port : ROCE_PORT))
		return complain(complaint, -EIO, "cannot read %.200s: %s", operands[0],
				reader->problem);
	return 0;
}

/* Such as "3 not RDMA, 17 seen already at another point". */
static void describe_passed_over(const struct reader *reader, char *text, size_t size)
{
	FILE *file = fmemopen(text, size - 1, "w");

	if (!file)
		return;
	for (int kind = 0; kind < PASSED_COUNT; kind++) {
		if (!reader->passed_over[kind])
			continue;
		fprintf(file, "%s%" PRIu64 " %s", ftell(file) ? ", " : "",
			reader->passed_over[kind], passed_over_kinds[kind].text);
		if (kind == PASSED_LINK_TYPE)
			fprintf(file, " (%d)", reader->unknown_link_type);
		if (kind == PASSED_OTHER_PORT)
			fprintf(file, " (give --port %u)", reader->other_port);
	}
	fclose(file);
}

int input_close(struct reader *reader, const char *path, struct complaint *complaint)
{
	char passed_over[400] = "";

	reader_close(reader);
	describe_passed_over(reader, passed_over, sizeof(passed_over));
	fflush(stdout);
	if (reader->problem[0]) {
		complain(complaint, 0, "%.150s: %s", path, reader->problem);
		fprintf(stderr, "uroce: %s\n", complaint->text);
	}
	if (!reader->packets)
		return complain(complaint, -ENODATA,
				"%.200s has no RDMA in its %" PRIu64 " frames%s%s", path,
				reader->frames, passed_over[0] ? ": " : "", passed_over);
	if (passed_over[0])
		fprintf(stderr, "uroce: passed over: %s\n", passed_over);
	if (reader->cut_short)
		fprintf(stderr, "uroce: the capture cut %" PRIu64 " of %" PRIu64 " packets short\n",
			reader->cut_short, reader->packets);
	return 0;
}

void input_add_omissions(struct json *json, const struct reader *reader)
{
	json_unsigned(json, "cut_short", reader->cut_short);
	json_begin_object(json, "passed_over");
	for (int kind = 0; kind < PASSED_COUNT; kind++)
		if (reader->passed_over[kind])
			json_unsigned(json, passed_over_kinds[kind].name,
				      reader->passed_over[kind]);
	json_end(json);
	json_bool(json, "cut_off", reader->problem[0]);
}

int input_read(struct reader *reader, frame_taker *take, const struct options *options,
	       char **operands, struct complaint *complaint)
{
	const struct rdma_frame *frame;
	int error = input_open(reader, options, operands, complaint);

	if (error)
		return error;
	while ((frame = reader_next(reader)))
		take(reader, frame);
	return input_close(reader, operands[0], complaint);
}

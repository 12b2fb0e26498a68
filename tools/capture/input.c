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

int input_close(struct reader *reader, const char *path, struct complaint *complaint)
{
	reader_close(reader);
	if (reader->problem[0]) {
		complain(complaint, 0, "%.150s: %s", path, reader->problem);
		fflush(stdout);
		fprintf(stderr, "uroce: %s\n", complaint->text);
	}
	if (reader->packets)
		return 0;
	return complain(complaint, -ENODATA,
			"%.200s has no RDMA in its %" PRIu64
			" frames; if it is RoCEv2 on another UDP port than %u, give --port",
			path, reader->frames, reader->port);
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

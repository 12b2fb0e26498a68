/* What the subcommands that read a capture have in common. */
#pragma once

#include "pcap/read/reader.h"
#include "provider/text/json.h"
#include "tools/uroce/command.h"

/* Opens the one operand. Returns 0, or a negative errno with the complaint. */
int input_open(struct reader *reader, const struct options *options, char **operands,
	       struct complaint *complaint);

/* Closes it, and warns if it ended early. Fails if it held no RDMA. */
int input_close(struct reader *reader, const char *path, struct complaint *complaint);

/* Adds the members that say what the capture lacks, and what was not used. */
void input_add_omissions(struct json *json, const struct reader *reader);

typedef void frame_taker(struct reader *reader, const struct rdma_frame *frame);

/* Opens the operand, hands each of its RDMA frames to `take`, and closes it. */
int input_read(struct reader *reader, frame_taker *take, const struct options *options,
	       char **operands, struct complaint *complaint);

/* What the subcommands that read a capture have in common. */
#pragma once

#include "pcap/read/reader.h"
#include "tools/uroce/command.h"

/* Marks the function that a subcommand's `entry` names. */
#define ENTRY __attribute__((visibility("default")))

/* Opens the one operand. Returns 0, or a negative errno with the complaint. */
int input_open(struct reader *reader, const struct options *options, char **operands,
	       struct complaint *complaint);

/* Closes it, and warns if it ended early. Fails if it held no RDMA. */
int input_close(struct reader *reader, const char *path, struct complaint *complaint);

/* The subcommands whose code is in liburoce-trace.so. */
#include "tools/uroce/command.h"

const struct subcommand check_subcommand = {
	.name = "check",
	.operands = "FILE",
	.summary = "judge a capture against the protocol",
	.description =
		"Reports violations of the protocol in a capture, lawful trouble apart from them,\n"
		"and what could not be checked. FILE may be - for standard input.\n"
		"The exit status is 0 if it is clean, 1 for violations, and 2 if the file\n"
		"cannot be read or holds no RDMA.",
	.flag_groups = FLAGS_CAPTURE | FLAGS_JSON | FLAGS_JUNIT,
	.entry = "check_entry",
};

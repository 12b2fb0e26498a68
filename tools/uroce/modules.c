/* The subcommands whose code is in a module that is loaded on demand. */
#include "tools/uroce/command.h"

const struct subcommand decode_subcommand = {
	.name = "decode",
	.operands = "FILE",
	.summary = "show a capture's packets or operations",
	.description =
		"Prints a line for each RDMA packet of a capture, or for each operation, or draws\n"
		"them on a page. FILE may be - for standard input.\n"
		"The exit status is 0, or 2 if the file cannot be read or holds no RDMA.",
	.flag_groups = FLAGS_CAPTURE | FLAGS_JSON | FLAGS_DECODE,
	.module = "liburoce-capture.so",
	.entry = "decode_entry",
};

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
	.module = "liburoce-capture.so",
	.entry = "check_entry",
};

const struct subcommand replay_subcommand = {
	.name = "replay",
	.operands = "FILE",
	.summary = "compare a capture with what uroce would have sent",
	.description =
		"Plays each side of every connection against the other side's real packets, and\n"
		"compares what uroce sends with what the device sent. FILE may be - for standard\n"
		"input. The exit status is 0 if they match, 1 for differences, and 2 if the file\n"
		"cannot be read or nothing in it can be replayed.",
	.flag_groups = FLAGS_CAPTURE | FLAGS_JSON | FLAGS_JUNIT,
	.module = "liburoce-capture.so",
	.entry = "replay_entry",
};

const struct subcommand conform_subcommand = {
	.name = "conform",
	.operands = "[SCRIPT|FOLDER]...",
	.summary = "test a device packet by packet",
	.description =
		"Plays the peer of a device, as scripts say: those given, or those that ship.\n"
		"The device is a uroce of its own, unless --device or --via names another.\n"
		"The exit status is 0 if no script fails, 1 if one does, and 2 if a script\n"
		"has a mistake or the device cannot be opened.",
	.flag_groups = FLAGS_CONFORM | FLAGS_JUNIT,
	.module = "liburoce-conform.so",
	.entry = "conform_entry",
};

/* The flags of all subcommands. */
#pragma once

#include "provider/host/settings.h"
#include "provider/ipc/ledger.h"
#include "provider/text/complaint.h"
#include "transport/base/util.h"

/* A subcommand names the groups that it takes. */
enum flag_group {
	FLAGS_COMMON = 0,
	FLAGS_DEVICE = BIT(0),
	FLAGS_CAPTURE = BIT(1),
	FLAGS_JSON = BIT(2),
	FLAGS_JUNIT = BIT(3),
	FLAGS_DECODE = BIT(4),
	FLAGS_CONFORM = BIT(5),
	FLAGS_AGENTS = BIT(10),
	FLAGS_STAT = BIT(11),
	FLAGS_SWITCH = BIT(12),
};

struct conform_options {
	const char *filter, *device, *gid, *via, *driver, *captures;
	unsigned int patience; /* seconds */
	bool list;
};

struct fault_options {
	struct {
		const char *text; /* a rule, or the name of a file of them */
		bool is_file;
	} sources[MAX_RULES];
	unsigned int count; /* may be more than fit */
};

/* What the user asked for. Whatever is left zero takes its default later. */
struct options {
	struct settings settings;
	struct conform_options conform;
	struct fault_options faults;
	const char *pcap;
	const char *trace;
	const char *junit;
	const char *html;
	uint32_t qp;
	bool has_qp;
	bool messages;
	bool has_trace_format, cm_only, watch;
	bool json;
	bool help;
};

struct flag {
	const char *name;
	const char *value; /* as the help shows it, or NULL if it takes none */
	enum flag_group group;
	int (*parse)(struct options *options, const char *text);
	const char *expected; /* what a bad value should have been */
	const char *help;
};

/* Ends with an entry that has no name. */
extern const struct flag flags[];

bool flag_applies(const struct flag *flag, unsigned int groups);
bool flag_is_help(const char *word);

/* Moves `*words` on to the first operand, which ends the flags as `--` does. */
int flags_parse(const char *subcommand, unsigned int groups, char ***words, struct options *options,
		struct complaint *complaint);

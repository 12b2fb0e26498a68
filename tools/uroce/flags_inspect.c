/* The flags of `stat` and `trace`. `run` shares those that say where a trace goes. */
#include <string.h>

#include "tools/uroce/flags.h"

SWITCH(cm_only, cm_only)
SWITCH(watch, watch)
TEXT(trace, trace)
SETTING(addr, settings_parse_address)
SETTING(port, settings_parse_port)

static int parse_trace_format(struct options *options, const char *text)
{
	options->has_trace_format = true;
	options->settings.trace.json = !strcasecmp(text, "json");
	return options->settings.trace.json || !strcasecmp(text, "text") ? 0 : -EINVAL;
}

const struct flag inspect_flags[] = {
	{ "--cm", NULL, FLAGS_SWITCH, parse_cm_only, NULL, "trace the connection manager alone" },
	{ "--trace", "FILE", FLAGS_DEVICE | FLAGS_SWITCH, parse_trace,
	  "the name of a file, or - for stderr",
	  "write each step of each request there; - is stderr" },
	{ "--trace-format", "FORM", FLAGS_DEVICE | FLAGS_SWITCH, parse_trace_format, "text or json",
	  "text or json (default: json for *.json and *.jsonl)" },
	{ "--addr", "IP", FLAGS_AGENTS, parse_addr, EXPECTED_ADDRESS,
	  "only the device with this address" },
	{ "--port", "N", FLAGS_AGENTS, parse_port, EXPECTED_PORT, "only devices on this UDP port" },
	{ "--watch", NULL, FLAGS_STAT, parse_watch, NULL, "show it again every second" },
	{ NULL },
};

#include "tools/uroce/flags.h"

#include <errno.h>
#include <stdlib.h>

#include "provider/faults/values.h"
#include "transport/base/address.h"

/* A flag without a value. */
#define SWITCH(name, field) \
	static int parse_##name(struct options *options, const char *text) \
	{ \
		options->field = true; \
		return 0; \
	}

SWITCH(quiet, settings.quiet)
SWITCH(strict, settings.strict)
SWITCH(no_gso, settings.no_gso)
SWITCH(cm_only, cm_only)
SWITCH(watch, watch)
SWITCH(json, json)
SWITCH(messages, messages)
SWITCH(list, conform.list)
SWITCH(help, help)

/* Any text but the empty one. */
#define TEXT(name, field) \
	static int parse_##name(struct options *options, const char *text) \
	{ \
		options->field = text; \
		return *text ? 0 : -EINVAL; \
	}

TEXT(pcap, pcap)
TEXT(trace, trace)
TEXT(junit, junit)
TEXT(html, html)
TEXT(filter, conform.filter)
TEXT(device, conform.device)
TEXT(via, conform.via)
TEXT(driver, conform.driver)
TEXT(captures, conform.captures)

/* A value that the settings know how to read. */
#define SETTING(name, parse) \
	static int parse_##name(struct options *options, const char *text) \
	{ \
		return parse(&options->settings, text); \
	}

SETTING(netdev, settings_parse_netdev)
SETTING(port, settings_parse_port)
SETTING(mtu, settings_parse_mtu)
SETTING(io, settings_parse_io)
SETTING(memlock, settings_parse_memlock)
SETTING(cm_timeout, settings_parse_cm_timeout_ms)

/* ADDRESS%INTERFACE is how other tools write a link-local address. */
static int parse_addr(struct options *options, const char *text)
{
	struct in6_addr *address = &options->settings.addresses[0];
	size_t length = strcspn(text, "%");
	struct address_text bare = { "" };

	if (length >= sizeof(bare.text))
		return -EINVAL;
	memcpy(bare.text, text, length);
	if (!address_parse(bare.text, address))
		return -EINVAL;
	options->settings.address_count = 1;
	return text[length] ? settings_parse_netdev(&options->settings, text + length + 1) : 0;
}

static int parse_trace_format(struct options *options, const char *text)
{
	options->has_trace_format = true;
	options->settings.trace.json = !strcmp(text, "json");
	return options->settings.trace.json || !strcmp(text, "text") ? 0 : -EINVAL;
}

static int add_fault_source(struct fault_options *faults, const char *text, bool is_file)
{
	if (faults->count < MAX_RULES) {
		faults->sources[faults->count].text = text;
		faults->sources[faults->count].is_file = is_file;
	}
	faults->count++;
	return *text ? 0 : -EINVAL;
}

static int parse_fault(struct options *options, const char *text)
{
	return add_fault_source(&options->faults, text, false);
}

static int parse_fault_file(struct options *options, const char *text)
{
	return add_fault_source(&options->faults, text, true);
}

static int parse_seed(struct options *options, const char *text)
{
	options->settings.has_seed = true;
	return parse_u64(text, &options->settings.seed) ? 0 : -EINVAL;
}

/* Programs print QP numbers with leading zeros, which must not mean octal. */
static int parse_qp(struct options *options, const char *text)
{
	char *end;
	unsigned long qp = strtoul(text, &end, strpbrk(text, "xX") ? 16 : 10);

	options->has_qp = true;
	options->qp = (uint32_t)qp;
	return *text >= '0' && *text <= '9' && !*end && qp < BIT(24) ? 0 : -EINVAL;
}

static int parse_small_number(const char *text, unsigned int *number)
{
	size_t digits = strspn(text, "0123456789");

	*number = (unsigned int)strtoul(text, NULL, 10);
	return digits && digits <= 3 && !text[digits] && *number <= UINT8_MAX ? 0 : -EINVAL;
}

static int parse_gid(struct options *options, const char *text)
{
	unsigned int index;

	options->conform.gid = text;
	return parse_small_number(text, &index);
}

static int parse_patience(struct options *options, const char *text)
{
	unsigned int *seconds = &options->conform.patience;

	return parse_small_number(text, seconds) || !*seconds ? -EINVAL : 0;
}

const struct flag flags[] = {
	{ "--addr", "IP", FLAGS_DEVICE, parse_addr, "an IPv4 or IPv6 address of this machine",
	  "the device's one address (default: 127.0.0.1)" },
	{ "--netdev", "IF", FLAGS_DEVICE, parse_netdev, "an interface that `ip link` shows",
	  "the device's interface; alone, all of its addresses" },
	{ "--port", "N", FLAGS_DEVICE, parse_port, "a number from 1 to 65535",
	  "the UDP port, the same at both ends (default: 4791)" },
	{ "--mtu", "N", FLAGS_DEVICE, parse_mtu, "256, 512, 1024, 2048 or 4096",
	  "the active MTU (default: the largest that fits)" },
	{ "--io", "uring|sockets", FLAGS_DEVICE, parse_io, "uring, sockets or auto",
	  "how packets move (default: uring, unless it is blocked)" },
	{ "--no-gso", NULL, FLAGS_DEVICE, parse_no_gso, NULL,
	  "send packets singly, for tcpdump's sake (slower)" },
	{ "--cm-timeout", "MS", FLAGS_DEVICE, parse_cm_timeout, "milliseconds, from 1 to 3600000",
	  "how long each try of rdma_cm waits (default: 4294)" },
	{ "--pcap", "FILE", FLAGS_DEVICE, parse_pcap, "the name of a file",
	  "record both directions, from all processes" },
	{ "--fault", "RULE", FLAGS_DEVICE, parse_fault, "a rule in quotes, such as 'drop rate=5%'",
	  "cause a failure, as by 'drop rate=5%'; may be repeated" },
	{ "--fault-file", "FILE", FLAGS_DEVICE, parse_fault_file, "the name of a file",
	  "read such rules, one on each line" },
	{ "--seed", "N", FLAGS_DEVICE, parse_seed, "a number of 64 bits",
	  "repeat a run's faults, keys and first PSNs" },
	{ "--quiet", NULL, FLAGS_DEVICE, parse_quiet, NULL, "do not explain failures on stderr" },
	{ "--strict", NULL, FLAGS_DEVICE, parse_strict, NULL,
	  "fail the run on bugs that hardware lets pass" },
	{ "--memlock", "SIZE", FLAGS_DEVICE, parse_memlock,
	  "bytes, a size such as 64K, 8M or 2G, or unlimited",
	  "limit each process's registered memory, like ulimit -l" },
	{ "--cm", NULL, FLAGS_SWITCH, parse_cm_only, NULL, "trace the connection manager alone" },
	{ "--trace", "FILE", FLAGS_DEVICE | FLAGS_SWITCH, parse_trace,
	  "the name of a file, or - for stderr",
	  "write each step of each request there; - is stderr" },
	{ "--trace-format", "FORM", FLAGS_DEVICE | FLAGS_SWITCH, parse_trace_format, "text or json",
	  "text or json (default: json for *.json and *.jsonl)" },
	{ "--addr", "IP", FLAGS_AGENTS, parse_addr, "an IPv4 or IPv6 address of this machine",
	  "only the device with this address" },
	{ "--port", "N", FLAGS_AGENTS, parse_port, "a number from 1 to 65535",
	  "only devices on this UDP port" },
	{ "--watch", NULL, FLAGS_STAT, parse_watch, NULL, "show it again every second" },
	{ "--port", "N", FLAGS_CAPTURE, parse_port, "a number from 1 to 65535",
	  "RoCEv2's UDP port in the capture (default: 4791)" },
	{ "--messages", NULL, FLAGS_DECODE, parse_messages, NULL,
	  "a line for each operation, not for each packet" },
	{ "--qp", "N", FLAGS_DECODE, parse_qp, "a QP number up to 0xffffff, such as 17 or 0x11",
	  "only this QP's connections, in both directions" },
	{ "--html", "FILE", FLAGS_DECODE, parse_html, "the name of a file",
	  "write a page with a ladder diagram for each connection" },
	{ "--list", NULL, FLAGS_CONFORM, parse_list, NULL,
	  "print each script's name and purpose, and run none" },
	{ "--filter", "PATTERN", FLAGS_CONFORM, parse_filter, "a part of a script's name",
	  "only scripts whose names contain it; * and ? match" },
	{ "--device", "NAME", FLAGS_CONFORM, parse_device, "a name that `ibv_devices` shows",
	  "the device to test (default: a uroce of its own)" },
	{ "--gid-index", "N", FLAGS_CONFORM, parse_gid, "a number from 0 to 255",
	  "its GID (default: the first that suits --addr)" },
	{ "--via", "COMMAND", FLAGS_CONFORM, parse_via, "a command such as 'ssh HOST'",
	  "run the device's driver behind this, such as 'ssh HOST'" },
	{ "--driver", "FILE", FLAGS_CONFORM, parse_driver, "the path of uroce-conform-driver",
	  "where uroce-conform-driver is there (default: as here)" },
	{ "--addr", "IP", FLAGS_CONFORM, parse_addr, "an IPv4 or IPv6 address of this machine",
	  "the tester's own address, for --device and --via" },
	{ "--port", "N", FLAGS_CONFORM, parse_port, "a number from 1 to 65535",
	  "the UDP port, the same at both ends (default: 4791)" },
	{ "--patience", "SECONDS", FLAGS_CONFORM, parse_patience, "seconds, from 1 to 255",
	  "how long to wait for what must come (default: 10)" },
	{ "--captures", "DIR", FLAGS_CONFORM, parse_captures, "the name of a folder",
	  "for the captures of failures (default: conform-failures)" },
	{ "--json", NULL, FLAGS_JSON, parse_json, NULL, "print JSON" },
	{ "--junit", "FILE", FLAGS_JUNIT, parse_junit, "the name of a file",
	  "also write a JUnit XML report" },
	{ "--help", NULL, FLAGS_COMMON, parse_help, NULL, "show this text" },
	{ NULL },
};

bool flag_applies(const struct flag *flag, unsigned int groups)
{
	return flag->group == FLAGS_COMMON || flag->group & groups;
}

bool flag_is_help(const char *word)
{
	return !strcmp(word, "--help") || !strcmp(word, "-h");
}

static const struct flag *find_flag(const char *word, unsigned int groups)
{
	const char *name = flag_is_help(word) ? "--help" : word;
	size_t length = strcspn(name, "=");

	for (const struct flag *flag = flags; flag->name; flag++)
		if (flag_applies(flag, groups) && strlen(flag->name) == length &&
		    !strncmp(flag->name, name, length))
			return flag;
	return NULL;
}

/* The value follows an equals sign, or is the next word. */
static int parse_flag(const struct flag *flag, char ***words, struct options *options,
		      struct complaint *complaint)
{
	const char *value = strchr(*(*words)++, '=');

	if (value && !flag->value)
		return complain(complaint, -EINVAL, "%s takes no value", flag->name);
	if (value)
		value++;
	else if (flag->value && **words && strncmp(**words, "--", 2) != 0)
		value = *(*words)++;
	else if (flag->value)
		return complain(complaint, -EINVAL, "%s needs a value; give %s", flag->name,
				flag->expected);
	if (flag->parse(options, value))
		return complain(complaint, -EINVAL, "bad %s '%.200s'; give %s", flag->name,
				value ? value : "", flag->expected);
	return 0;
}

int flags_parse(const char *subcommand, unsigned int groups, char ***words, struct options *options,
		struct complaint *complaint)
{
	int error = 0;

	while (!error && **words && ***words == '-' && (**words)[1]) {
		const struct flag *flag = find_flag(**words, groups);

		if (!strcmp(**words, "--")) {
			(*words)++;
			break;
		}
		if (!flag)
			return complain(complaint, -EINVAL,
					"unknown flag '%.200s'; see `uroce %s --help`", **words,
					subcommand);
		error = parse_flag(flag, words, options, complaint);
	}
	return error;
}

/* The flags of `conform`. */
#include "provider/text/parse.h"
#include "tools/uroce/flags.h"

SWITCH(list, conform.list)
TEXT(filter, conform.filter)
TEXT(device, conform.device)
TEXT(via, conform.via)
TEXT(driver, conform.driver)
TEXT(captures, conform.captures)
SETTING(addr, settings_parse_address)
SETTING(port, settings_parse_port)

static int parse_gid(struct options *options, const char *text)
{
	uint64_t index;

	options->conform.gid = text;
	return parse_decimal(text, &index) && index <= UINT8_MAX ? 0 : -EINVAL;
}

static int parse_patience(struct options *options, const char *text)
{
	uint64_t seconds;

	if (!parse_range(text, 1, UINT8_MAX, &seconds))
		return -EINVAL;
	options->conform.patience = (unsigned int)seconds;
	return 0;
}

const struct flag conform_flags[] = {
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
	{ "--addr", "IP", FLAGS_CONFORM, parse_addr, EXPECTED_ADDRESS,
	  "the tester's own address, for --device and --via" },
	{ "--port", "N", FLAGS_CONFORM, parse_port, EXPECTED_PORT,
	  "the UDP port, the same at both ends (default: 4791)" },
	{ "--patience", "SECONDS", FLAGS_CONFORM, parse_patience, "seconds, from 1 to 255",
	  "how long to wait for what must come (default: 10)" },
	{ "--captures", "DIR", FLAGS_CONFORM, parse_captures, "the name of a folder",
	  "for the captures of failures (default: conform-failures)" },
	{ NULL },
};

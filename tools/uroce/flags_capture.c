/* The flags of `decode`, `check` and `replay`. */
#include "provider/text/parse.h"
#include "tools/uroce/flags.h"

SWITCH(messages, messages)
TEXT(html, html)
SETTING(port, settings_parse_port)

static int parse_qp(struct options *options, const char *text)
{
	uint64_t qp;

	if (!parse_range(text, 0, BIT(24) - 1, &qp))
		return -EINVAL;
	options->has_qp = true;
	options->qp = (uint32_t)qp;
	return 0;
}

const struct flag capture_flags[] = {
	{ "--port", "N", FLAGS_CAPTURE, parse_port, EXPECTED_PORT,
	  "RoCEv2's UDP port in the capture (default: 4791)" },
	{ "--messages", NULL, FLAGS_DECODE, parse_messages, NULL,
	  "a line for each operation, not for each packet" },
	{ "--qp", "N", FLAGS_DECODE, parse_qp, "a QP number up to 0xffffff, such as 17 or 0x11",
	  "only this QP's connections, in both directions" },
	{ "--html", "FILE", FLAGS_DECODE, parse_html, "the name of a file",
	  "write a page with a ladder diagram for each connection" },
	{ NULL },
};

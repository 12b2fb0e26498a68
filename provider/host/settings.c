#include "provider/host/settings.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/random.h>

#include "provider/os/clock.h"
#include "transport/base/address.h"
#include "transport/base/hash.h"
#include "transport/base/keyed.h"
#include "transport/base/util.h"

/* Programs hard-code the GID indexes 0, 1 and 3, so a lone address fills them all. */
#define LONE_ADDRESS_GIDS 4
#define LARGEST_TIMEOUT_CODE 31
#define GUID_OUI_SHIFT 40

struct value {
	char text[PATH_MAX];
};

static const char *const io_names[] = {
	[IO_AUTO] = "auto",
	[IO_URING] = "uring",
	[IO_SOCKETS] = "sockets",
};

static int parse_number(const char *text, unsigned int least, unsigned int most,
			unsigned int *number)
{
	uint64_t value = 0;

	if (!*text)
		return -EINVAL;
	for (; *text; text++) {
		if (*text < '0' || *text > '9' || value > most)
			return -EINVAL;
		value = value * 10 + (uint64_t)(*text - '0');
	}
	if (value < least || value > most)
		return -EINVAL;
	*number = (unsigned int)value;
	return 0;
}

static int copy_text(char *to, size_t size, const char *text, size_t length)
{
	if (length >= size)
		return -EINVAL;
	memcpy(to, text, length);
	to[length] = '\0';
	return 0;
}

static int parse_path(char path[PATH_MAX], const char *text)
{
	return *text == '/' ? copy_text(path, PATH_MAX, text, strlen(text)) : -EINVAL;
}

static int parse_addresses(struct settings *settings, const char *text)
{
	do {
		size_t length = strcspn(text, ",");
		struct address_text one;

		if (settings->address_count == MAX_ADDRESSES ||
		    copy_text(one.text, sizeof(one.text), text, length) ||
		    !address_parse(one.text, &settings->addresses[settings->address_count++]))
			return -EINVAL;
		text += length;
	} while (*text++);
	return 0;
}

static int parse_switch(const char *text, bool *on)
{
	unsigned int number = 0;
	int error = parse_number(text, 0, 1, &number);

	*on = number;
	return error;
}

static int parse_whole_netdev(struct settings *settings, const char *text)
{
	return parse_switch(text, &settings->whole_netdev);
}

static int parse_quiet(struct settings *settings, const char *text)
{
	return parse_switch(text, &settings->quiet);
}

static int parse_strict(struct settings *settings, const char *text)
{
	return *text ? parse_switch(text, &settings->strict) : 0;
}

int settings_parse_memlock(struct settings *settings, const char *text)
{
	static const char units[] = "KMGT";
	size_t digits = strspn(text, "0123456789");
	const char *unit =
		text[digits] ? strchr(units, toupper((unsigned char)text[digits])) : NULL;
	unsigned int shift = unit ? 10 * (unsigned int)(unit - units + 1) : 0;
	uint64_t number = strtoull(text, NULL, 10);

	settings->has_memlock = strcmp(text, "unlimited") != 0;
	settings->memlock = number << shift;
	if (!settings->has_memlock)
		return 0;
	return digits && !text[digits + !!unit] && number <= (uint64_t)INT64_MAX >> shift ? 0
											  : -EINVAL;
}

static int parse_memlock(struct settings *settings, const char *text)
{
	return *text ? settings_parse_memlock(settings, text) : 0;
}

static void format_memlock(const struct settings *settings, struct value *value)
{
	*value->text = '\0';
	if (settings->has_memlock)
		snprintf(value->text, sizeof(value->text), "%" PRIu64, settings->memlock);
}

static int parse_seed(struct settings *settings, const char *text)
{
	char *end;

	if (!*text)
		return 0;
	errno = 0;
	settings->seed = strtoull(text, &end, 10);
	settings->has_seed = true;
	return isdigit((unsigned char)*text) && !*end && !errno ? 0 : -EINVAL;
}

static void format_seed(const struct settings *settings, struct value *value)
{
	*value->text = '\0';
	if (settings->has_seed)
		snprintf(value->text, sizeof(value->text), "%" PRIu64, settings->seed);
}

static int parse_no_gso(struct settings *settings, const char *text)
{
	return parse_switch(text, &settings->no_gso);
}

static int parse_cm_timeout(struct settings *settings, const char *text)
{
	return parse_number(text, 0, LARGEST_TIMEOUT_CODE, &settings->cm_timeout);
}

int settings_parse_cm_timeout_ms(struct settings *settings, const char *text)
{
	unsigned int milliseconds = 0;
	int error = parse_number(text, 1, LONGEST_CM_TIMEOUT_MS, &milliseconds);

	settings->cm_timeout = 0;
	while (TIMEOUT_UNIT_NS << settings->cm_timeout < milliseconds * MILLISECOND)
		settings->cm_timeout++;
	return error;
}

int settings_parse_netdev(struct settings *settings, const char *text)
{
	if (!*text)
		return -EINVAL;
	return copy_text(settings->netdev, sizeof(settings->netdev), text, strlen(text));
}

static int parse_ifindex(struct settings *settings, const char *text)
{
	return parse_number(text, 1, INT_MAX, &settings->ifindex);
}

int settings_parse_port(struct settings *settings, const char *text)
{
	unsigned int port = 0;
	int error = parse_number(text, 1, UINT16_MAX, &port);

	settings->port = (uint16_t)port;
	return error;
}

int settings_parse_mtu(struct settings *settings, const char *text)
{
	if (parse_number(text, SMALLEST_MTU, LARGEST_MTU, &settings->mtu))
		return -EINVAL;
	return settings->mtu == round_up_to_power_of_two(settings->mtu) ? 0 : -EINVAL;
}

int settings_parse_io(struct settings *settings, const char *text)
{
	for (size_t io = 0; io < ARRAY_SIZE(io_names); io++) {
		if (!strcmp(text, io_names[io])) {
			settings->io = (enum io_choice)io;
			return 0;
		}
	}
	return -EINVAL;
}

static int parse_pcap(struct settings *settings, const char *text)
{
	return *text ? parse_path(settings->pcap, text) : 0;
}

static int parse_ledger(struct settings *settings, const char *text)
{
	return *text ? parse_path(settings->ledger, text) : 0;
}

static int parse_trace(struct settings *settings, const char *text)
{
	return copy_text(settings->trace.path, PATH_MAX, text, strlen(text));
}

static int parse_trace_json(struct settings *settings, const char *text)
{
	return parse_switch(text, &settings->trace.json);
}

static int parse_agent(struct settings *settings, const char *text)
{
	return parse_path(settings->agent, text);
}

bool settings_has_address(const struct settings *settings, const struct in6_addr *address)
{
	for (unsigned int i = 0; i < settings->address_count; i++)
		if (address_equal(&settings->addresses[i], address))
			return true;
	return false;
}

struct address_list_text settings_address_list(const struct settings *settings)
{
	struct address_list_text list = { "" };
	char *end = list.text;

	for (unsigned int i = 0; i < settings->address_count; i++)
		end = stpcpy(stpcpy(end, i ? "," : ""), address_text(&settings->addresses[i]).text);
	return list;
}

#define FORMATTER(name, format, expression) \
	static void format_##name(const struct settings *settings, struct value *value) \
	{ \
		snprintf(value->text, sizeof(value->text), format, expression); \
	}

FORMATTER(addresses, "%s", settings_address_list(settings).text)
FORMATTER(whole_netdev, "%d", settings->whole_netdev)
FORMATTER(netdev, "%s", settings->netdev)
FORMATTER(ifindex, "%u", settings->ifindex)
FORMATTER(port, "%d", settings->port)
FORMATTER(mtu, "%u", settings->mtu)
FORMATTER(io, "%s", io_names[settings->io])
FORMATTER(quiet, "%d", settings->quiet)
FORMATTER(strict, "%s", settings->strict ? "1" : "")
FORMATTER(no_gso, "%d", settings->no_gso)
FORMATTER(cm_timeout, "%u", settings->cm_timeout)
FORMATTER(pcap, "%s", settings->pcap)
FORMATTER(ledger, "%s", settings->ledger)
FORMATTER(trace, "%s", settings->trace.path)
FORMATTER(trace_json, "%d", settings->trace.json)
FORMATTER(agent, "%s", settings->agent)

/* The first one tells whether there is a device. One that is unset is parsed as empty. */
static const struct variable {
	const char *name;
	int (*parse)(struct settings *settings, const char *text);
	void (*format)(const struct settings *settings, struct value *value);
} variables[] = {
	{ "UROCE_ADDRESSES", parse_addresses, format_addresses },
	{ "UROCE_WHOLE_NETDEV", parse_whole_netdev, format_whole_netdev },
	{ "UROCE_NETDEV", settings_parse_netdev, format_netdev },
	{ "UROCE_IFINDEX", parse_ifindex, format_ifindex },
	{ "UROCE_PORT", settings_parse_port, format_port },
	{ "UROCE_MTU", settings_parse_mtu, format_mtu },
	{ "UROCE_IO", settings_parse_io, format_io },
	{ "UROCE_QUIET", parse_quiet, format_quiet },
	{ "UROCE_STRICT", parse_strict, format_strict },
	{ "UROCE_MEMLOCK", parse_memlock, format_memlock },
	{ "UROCE_NO_GSO", parse_no_gso, format_no_gso },
	{ "UROCE_CM_TIMEOUT", parse_cm_timeout, format_cm_timeout },
	{ "UROCE_PCAP", parse_pcap, format_pcap },
	{ "UROCE_LEDGER", parse_ledger, format_ledger },
	{ "UROCE_SEED", parse_seed, format_seed },
	{ "UROCE_TRACE", parse_trace, format_trace },
	{ "UROCE_TRACE_JSON", parse_trace_json, format_trace_json },
	{ "UROCE_AGENT", parse_agent, format_agent },
};

int settings_from_environment(struct settings *settings)
{
	*settings = (struct settings){ DEVICE_NAME, OWN_LIMITS };
	if (!secure_getenv(variables[0].name))
		return -ENOENT;
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *text = secure_getenv(variables[i].name);

		if (variables[i].parse(settings, text ? text : ""))
			return -EINVAL;
	}
	return 0;
}

int settings_of_nic(const char *name, struct settings *settings)
{
	int error = settings_from_environment(settings);

	return error || !strcmp(name, settings->name) ? error : -ENODEV;
}

int settings_to_environment(const struct settings *settings,
			    int (*put)(const char *name, const char *value, void *context),
			    void *context)
{
	struct value value;
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(variables) && !error; i++) {
		variables[i].format(settings, &value);
		error = put(variables[i].name, value.text, context);
	}
	return error;
}

static unsigned int filled_gids(const struct settings *settings)
{
	return settings->address_count == 1 ? LONE_ADDRESS_GIDS : settings->address_count;
}

unsigned int settings_gid_table_length(const struct settings *settings)
{
	return filled_gids(settings) + 1;
}

int settings_address_of_gid(const struct settings *settings, unsigned int gid_index)
{
	if (gid_index >= filled_gids(settings))
		return -1;
	return settings->address_count == 1 ? 0 : (int)gid_index;
}

uint64_t fresh_secret(void)
{
	uint64_t secret, at_exec[2];

	if (getrandom(&secret, sizeof(secret), GRND_NONBLOCK) == sizeof(secret))
		return secret;
	/* Under a seccomp filter, or early in boot: the kernel gave us random bytes at exec too. */
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	memcpy(at_exec, (const void *)getauxval(AT_RANDOM), sizeof(at_exec));
	return keyed_draw(keyed_draw(at_exec[0], at_exec[1]), clock_now());
}

uint64_t settings_secret(const struct settings *settings)
{
	return settings->has_seed ? keyed_draw(settings->seed, 0) : fresh_secret();
}

uint64_t settings_node_guid(const struct settings *settings)
{
	uint64_t hash = hash_bytes(HASH_START, settings->addresses,
				   settings->address_count * sizeof(settings->addresses[0]));

	hash = hash_bytes(hash, &settings->port, sizeof(settings->port));
	return (uint64_t)DEVICE_VENDOR_ID << GUID_OUI_SHIFT | hash >> (64 - GUID_OUI_SHIFT);
}

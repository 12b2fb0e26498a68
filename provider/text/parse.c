#include "provider/text/parse.h"

#include <string.h>
#include <strings.h>

#include "transport/base/util.h"

#define BLANKS " \t\r\n"

char *cut_word(char **rest)
{
	char *word;

	do
		word = strsep(rest, BLANKS);
	while (word && !*word);
	return word;
}

char *cut_value(char *word)
{
	strsep(&word, "=");
	return word;
}

static unsigned int digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return (unsigned int)(c - '0');
	c |= 'a' - 'A';
	return c >= 'a' && c <= 'f' ? (unsigned int)(c - 'a') + 10 : 16;
}

/* Returns what follows the digits, or NULL if there are none or they overflow. */
static const char *read_digits(const char *text, unsigned int base, uint64_t *value)
{
	const char *next = text;

	for (*value = 0; digit_value(*next) < base; next++)
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit_value(*next), value))
			return NULL;
	return next == text ? NULL : next;
}

static bool parse_digits(const char *text, unsigned int base, uint64_t *value)
{
	const char *end = read_digits(text, base, value);

	return end && !*end;
}

bool parse_decimal(const char *text, uint64_t *value)
{
	return parse_digits(text, 10, value);
}

bool parse_u64(const char *text, uint64_t *value)
{
	return strncasecmp(text, "0x", 2) ? parse_decimal(text, value)
					  : parse_digits(text + 2, 16, value);
}

bool parse_range(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
	return parse_u64(text, value) && *value >= least && *value <= most;
}

bool parse_name(const char *text, const struct name *names, uint64_t *value)
{
	for (; names->text; names++) {
		if (!strcasecmp(names->text, text)) {
			*value = names->value;
			return true;
		}
	}
	return false;
}

static bool apply_unit(const char *text, const struct name *units, uint64_t most, uint64_t *unit,
		       uint64_t *value)
{
	return parse_name(text, units, unit) && !__builtin_mul_overflow(*value, *unit, value) &&
	       *value <= most;
}

bool parse_measure(const char *text, const struct name *units, uint64_t most, uint64_t *value)
{
	const char *fraction = read_digits(text, 10, value);
	size_t places;
	uint64_t unit;

	if (!fraction)
		return false;
	fraction += *fraction == '.';
	places = strspn(fraction, "0123456789");
	if (!apply_unit(fraction + places, units, most, &unit, value))
		return false;
	for (size_t i = 0; i < places; i++) {
		unit /= 10;
		if (__builtin_add_overflow(*value, digit_value(fraction[i]) * unit, value))
			return false;
	}
	return *value <= most;
}

bool parse_duration(const char *text, uint64_t most, uint64_t *value)
{
	static const struct name units[] = {
		{ "us", MICROSECOND }, { "ms", MILLISECOND }, { "s", SECOND }, { NULL }
	};

	return parse_measure(text, units, most, value);
}

bool parse_size(const char *text, uint64_t most, uint64_t *value)
{
	static const struct name units[] = {
		{ "", 1 },	     { "K", 1ULL << 10 }, { "M", 1ULL << 20 },
		{ "G", 1ULL << 30 }, { "T", 1ULL << 40 }, { NULL },
	};
	const char *suffix = read_digits(text, 10, value);
	uint64_t unit;

	return suffix && apply_unit(suffix, units, most, &unit, value);
}

#include "tools/conform/script/step.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "transport/wire/packet.h"

static bool allows(const struct step *wanted, enum field field, uint64_t value)
{
	for (unsigned int i = 0; i < wanted->counts[field]; i++)
		if (wanted->values[field][i] == value)
			return true;
	return false;
}

enum field step_difference(const struct step *wanted, const struct step *seen, uint64_t ignored)
{
	for (enum field field = 0; field < FIELD_COUNT; field++) {
		/* A flag that is not shown is clear. */
		bool is_known = step_has(seen, field) || field_table[field].most == 1;

		if (step_has(wanted, field) && !(ignored & FIELD_BIT(field)) &&
		    !(is_known && allows(wanted, field, step_get(seen, field))))
			return field;
	}
	return FIELD_NONE;
}

__attribute__((format(printf, 2, 3))) static void append(struct step_text *line, const char *format,
							 ...)
{
	size_t used = strlen(line->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line->text + used, sizeof(line->text) - used, format, arguments);
	va_end(arguments);
}

static const char *value_name(enum field field, uint64_t value)
{
	if (field == FIELD_PACKET && value >> 8 == AETH_NAK)
		return "NAK";
	if (field == FIELD_PACKET && value >> 8 == AETH_RNR_NAK)
		return "RNR_NAK";
	if (field == FIELD_PACKET)
		return value <= UINT8_MAX ? opcode_table[value].name : NULL;
	for (const struct name *name = field_table[field].names; name && name->text; name++)
		if (name->value == value)
			return name->text;
	return NULL;
}

static void append_values(struct step_text *line, const struct step *step, enum field field)
{
	for (unsigned int i = 0; i < step->counts[field]; i++) {
		uint64_t value = step->values[field][i];
		const char *name = value_name(field, value);

		append(line, "%s", i ? "|" : "");
		if (name)
			append(line, "%s", name);
		else
			append(line, field_table[field].is_hex ? "0x%" PRIx64 : "%" PRIu64, value);
	}
}

struct step_text step_text(const struct step *step)
{
	const struct verb_info *verb = &verb_table[step->verb];
	struct step_text line = { "" };

	append(&line, "%s%s", verb->name, verb->subject ? " " : "");
	append_values(&line, step, verb->subject);
	for (enum field field = 0; field < FIELD_COUNT; field++) {
		if (!step_has(step, field) || field == verb->subject)
			continue;
		append(&line, " %s", field_table[field].name);
		if (field_table[field].most == 1 && step->counts[field] == 1 &&
		    step_get(step, field))
			continue;
		append(&line, "=");
		append_values(&line, step, field);
	}
	return line;
}

#include "tools/conform/script/parse.h"

#include <ctype.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "transport/wire/packet.h"

#define BLANKS " \t\r\n"
#define MESSAGE_FIELDS (FIELD_BIT(FIELD_QPN) | FIELD_BIT(FIELD_MARKER) | FIELD_BIT(FIELD_ERRNO))

struct parser {
	struct mistake *mistake;
	enum service service; /* the QP's: it makes SEND_ONLY mean RC_SEND_ONLY, say */
	bool is_message;
};

__attribute__((format(printf, 2, 3))) static int refuse(struct parser *parser, const char *format,
							...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(parser->mistake->text, sizeof(parser->mistake->text), format, arguments);
	va_end(arguments);
	return -EINVAL;
}

static bool parse_packet_name(enum service service, const char *text, uint64_t *value)
{
	bool is_rnr = !strcasecmp(text, "RNR_NAK");

	if (is_rnr || !strcasecmp(text, "NAK")) {
		*value = opcode_find(SERVICE_RC, OPERATION_ACK, IS_ONLY) |
			 (is_rnr ? AETH_RNR_NAK : AETH_NAK) << 8;
		return true;
	}
	for (*value = 0; *value <= UINT8_MAX; ++*value) {
		const char *name = opcode_table[*value].name;

		if (name && (!strcasecmp(text, name) || (opcode_service(*value) == service &&
							 !strcasecmp(text, strchr(name, '_') + 1))))
			return true;
	}
	return false;
}

static int parse_value(struct parser *parser, enum field field, const char *text, uint64_t *value)
{
	const struct field_info *info = &field_table[field];
	/* A device may answer with anything, and a script may try any NAK code. */
	bool takes_numbers = !info->names || parser->is_message || field == FIELD_CODE;

	if (field == FIELD_PACKET && parse_packet_name(parser->service, text, value))
		return 0;
	for (const struct name *name = info->names; name && name->text; name++)
		if (!strcasecmp(text, name->text)) {
			*value = name->value;
			return 0;
		}
	if (takes_numbers && parse_range(text, 0, info->most, value))
		return 0;
	if (field == FIELD_PACKET)
		return refuse(parser, "'%.60s' is not an opcode of this type of QP", text);
	if (info->names)
		return refuse(parser, "bad %s '%.60s'; give a name such as %s", info->name, text,
			      info->names->text);
	return refuse(parser, "bad %s '%.60s'; give a number from 0 to %" PRIu64, info->name, text,
		      info->most);
}

static int parse_choices(struct parser *parser, struct step *step, enum field field, char *text)
{
	unsigned int most =
		verb_table[step->verb].has_choices && field != FIELD_FROM && field != FIELD_AFTER
			? MAX_CHOICES
			: 1;
	int error = 0;

	if (step_has(step, field))
		return refuse(parser, "%s is given twice", field_table[field].name);
	while (text && !error) {
		if (step->counts[field] == most)
			return refuse(parser, "%s takes at most %u value%s here",
				      field_table[field].name, most, most > 1 ? "s" : "");
		error = parse_value(parser, field, strsep(&text, "|"),
				    &step->values[field][step->counts[field]++]);
	}
	return error;
}

static int parse_field(struct parser *parser, struct step *step, char *word)
{
	const struct verb_info *verb = &verb_table[step->verb];
	uint64_t allowed = verb->fields | (parser->is_message ? MESSAGE_FIELDS : 0);
	const char *name = word;
	char *value = cut_value(word);
	char set[] = "1";

	for (enum field field = 0; field < FIELD_COUNT; field++) {
		if (!(allowed & FIELD_BIT(field)) || strcasecmp(name, field_table[field].name) != 0)
			continue;
		if (!value && field_table[field].most != 1)
			return refuse(parser, "%s needs a value, as in %s=1", name, name);
		return parse_choices(parser, step, field, value ? value : set);
	}
	return refuse(parser, "'%s' has no field '%.60s'", verb->name, name);
}

static int parse_words(struct parser *parser, struct step *step, char *line)
{
	enum verb end = parser->is_message ? VERB_COUNT : VERB_OK;
	char *word = cut_word(&line);
	const struct verb_info *verb;
	int error = 0;

	*step = (struct step){ .line = parser->mistake->line };
	while (word && step->verb < end && strcasecmp(word, verb_table[step->verb].name) != 0)
		step->verb++;
	if (!word || step->verb == end)
		return refuse(parser, "'%.60s' is not a statement", word ? word : "");
	verb = &verb_table[step->verb];
	if (verb->subject) {
		word = cut_word(&line);
		if (!word || strchr(word, '='))
			return refuse(parser, "'%s' needs its %s first", verb->name,
				      field_table[verb->subject].name);
		error = parse_choices(parser, step, verb->subject, word);
	}
	while (!error && (word = cut_word(&line)))
		error = parse_field(parser, step, word);
	for (enum field field = 0; !error && field < FIELD_COUNT; field++)
		if (verb->required & FIELD_BIT(field) && !step_has(step, field))
			error = refuse(parser, "'%s' needs %s=", verb->name,
				       field_table[field].name);
	return error;
}

static int check_packet(struct parser *parser, const struct step *step)
{
	uint64_t packet = step_get(step, FIELD_PACKET);
	unsigned int headers = opcode_table[(uint8_t)packet].flags;

	for (enum field field = 0; field < FIELD_COUNT; field++)
		if (step_has(step, field) && field_table[field].header &&
		    !(field_table[field].header & headers))
			return refuse(parser, "this packet has no %s", field_table[field].name);
	if (step_has(step, FIELD_CODE) && packet >> 8 != AETH_NAK)
		return refuse(parser, "only a NAK has a code");
	if (step_has(step, FIELD_TIMER) && packet >> 8 != AETH_RNR_NAK)
		return refuse(parser, "only an RNR_NAK has a timer");
	if (step_has(step, FIELD_AT) && step_has(step, FIELD_ADDR))
		return refuse(parser, "give at= or addr=, not both");
	if (step_get(step, FIELD_LEN) > MAX_PAYLOAD_LENGTH)
		return refuse(parser, "a packet holds at most %d bytes", MAX_PAYLOAD_LENGTH);
	return 0;
}

static int check_qp(struct parser *parser, const struct step *step)
{
	uint64_t mtu = step_get(step, FIELD_MTU);

	if (mtu < 256 || mtu & (mtu - 1))
		return refuse(parser, "mtu is 256, 512, 1024, 2048 or 4096");
	if (step_get(step, FIELD_STATE) > IBV_QPS_RTS)
		return refuse(parser, "a QP starts in RESET, INIT, RTR or RTS");
	parser->service = step_get(step, FIELD_TYPE);
	return 0;
}

static int check_step(struct parser *parser, const struct step *step)
{
	bool is_word = step_has(step, FIELD_WORD);
	uint64_t length = is_word ? sizeof(uint64_t) : step_get(step, FIELD_LEN);

	if (step->verb == VERB_QP)
		return check_qp(parser, step);
	if (step->verb == VERB_INJECT || step->verb == VERB_EXPECT)
		return check_packet(parser, step);
	if (verb_table[step->verb].fields & FIELD_BIT(FIELD_AT) &&
	    step_get(step, FIELD_AT) + length > BUFFER_LENGTH)
		return refuse(parser, "this runs past the device's %u bytes", BUFFER_LENGTH);
	if (step->verb == VERB_MEMORY &&
	    (is_word + step_has(step, FIELD_FROM) + step_get(step, FIELD_UNTOUCHED) != 1 ||
	     is_word == step_has(step, FIELD_LEN)))
		return refuse(parser, "'memory' needs word=, or len= with from= or untouched");
	return 0;
}

int message_parse(struct step *step, char *line, struct mistake *mistake)
{
	struct parser parser = { mistake, .is_message = true };
	int error;

	mistake->line = 0;
	error = parse_words(&parser, step, line);
	return error ? error : check_step(&parser, step);
}

static int add_step(struct parser *parser, struct script *script, char *line)
{
	struct step step;
	int error = parse_words(parser, &step, line);

	if (!error && (step.verb == VERB_QP) != !script->count)
		error = refuse(parser, "a script has one 'qp', which comes first");
	if (!error && script->count == MAX_STEPS)
		error = refuse(parser, "a script has at most %d statements", MAX_STEPS);
	if (error || check_step(parser, &step))
		return -EINVAL;
	/* The room doubles whenever the count reaches a power of two. */
	if (!(script->count & (script->count - 1))) {
		struct step *steps =
			reallocarray(script->steps, max_u64(2 * script->count, 1), sizeof(step));

		if (!steps)
			return refuse(parser, "out of memory");
		script->steps = steps;
	}
	script->steps[script->count++] = step;
	return 0;
}

static int parse_line(struct parser *parser, struct script *script, const char *text, size_t length)
{
	char line[MAX_LINE_LENGTH], *comment = line;

	if (length >= sizeof(line))
		return refuse(parser, "the line is longer than %d bytes", MAX_LINE_LENGTH - 1);
	length -= length && text[length - 1] == '\r';
	for (size_t i = 0; i < length; i++)
		if (iscntrl((unsigned char)text[i]) && text[i] != '\t')
			return refuse(parser, "the line has a control character, U+%04X",
				      (unsigned int)text[i]);
	memcpy(line, text, length);
	line[length] = '\0';
	strsep(&comment, "#");
	if (line[strspn(line, BLANKS)])
		return add_step(parser, script, line);
	if (comment && parser->mistake->line == 1)
		snprintf(script->purpose, sizeof(script->purpose), "%s",
			 comment + strspn(comment, BLANKS));
	return 0;
}

int script_parse(struct script *script, const char *text, size_t length, struct mistake *mistake)
{
	struct parser parser = { mistake };
	size_t start = 0;
	int error = 0;

	*script = (struct script){ 0 };
	*mistake = (struct mistake){ .line = !length };
	while (!error && start < length) {
		const char *newline = memchr(text + start, '\n', length - start);
		size_t end = newline ? (size_t)(newline - text) : length;

		mistake->line++;
		error = parse_line(&parser, script, text + start, end - start);
		start = end + 1;
	}
	if (!error && !script->count)
		error = refuse(&parser, "the script has no statement");
	if (error)
		script_free(script);
	return error;
}

void script_free(struct script *script)
{
	free(script->steps);
	*script = (struct script){ 0 };
}

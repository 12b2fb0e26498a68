#include "tools/trace/quote.h"

#include <stdint.h>
#include <string.h>

#define REPLACEMENT 0xfffd

/* Takes one character off the text. */
static uint32_t next_character(const char **text)
{
	static const uint32_t least[] = { 0, 0x80, 0x800, 0x10000 };
	uint8_t lead = (uint8_t) * (*text)++;
	int more = (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
	uint32_t character = lead & (0x3fU >> more);

	if (lead < 0x80)
		return lead;
	for (int i = 0; i < more; i++, ++*text) {
		if ((**text & 0xc0) != 0x80)
			return REPLACEMENT;
		character = character << 6 | (**text & 0x3f);
	}
	if (!more || lead > 0xf4 || character < least[more] || character > 0x10ffff ||
	    (character >= 0xd800 && character <= 0xdfff) || (character | 1) == 0xffff)
		return REPLACEMENT;
	return character;
}

void put_json_string(FILE *file, const char *text)
{
	putc('"', file);
	while (*text) {
		const char *start = text;
		uint32_t character = next_character(&text);

		if (character < ' ' || character == REPLACEMENT ||
		    (character < 0x80 && strchr("\"\\<", (int)character)))
			fprintf(file, "\\u%04x", character);
		else
			fwrite(start, 1, (size_t)(text - start), file);
	}
	putc('"', file);
}

void put_markup(FILE *file, const char *text)
{
	while (*text) {
		uint32_t character = next_character(&text);

		/* XML has no way at all to write most control characters. */
		if (character < ' ' && character != '\n' && character != '\t')
			character = REPLACEMENT;
		if (character >= 0x7f || strchr("<>&\"'", (int)character))
			fprintf(file, "&#%u;", character);
		else
			putc((int)character, file);
	}
}

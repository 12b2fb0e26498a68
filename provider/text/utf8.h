#pragma once

#include <stdint.h>

#define UTF8_REPLACEMENT 0xfffd

/* Takes one character off the text. Bytes that are not UTF-8 give UTF8_REPLACEMENT. */
static inline uint32_t utf8_next(const char **text)
{
	static const uint32_t least[] = { 0, 0x80, 0x800, 0x10000 };
	uint8_t lead = (uint8_t) * (*text)++;
	int more = (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
	uint32_t character = lead & (0x3fU >> more);

	if (lead < 0x80)
		return lead;
	for (int i = 0; i < more; i++, ++*text) {
		if ((**text & 0xc0) != 0x80)
			return UTF8_REPLACEMENT;
		character = character << 6 | (**text & 0x3f);
	}
	if (!more || lead > 0xf4 || character < least[more] || character > 0x10ffff ||
	    (character >= 0xd800 && character <= 0xdfff) || (character | 1) == 0xffff)
		return UTF8_REPLACEMENT;
	return character;
}

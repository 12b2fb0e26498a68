#include "tools/report/markup.h"

#include <string.h>

#include "provider/text/utf8.h"

void put_markup(FILE *file, const char *text)
{
	while (*text) {
		uint32_t character = utf8_next(&text);

		/* XML has no way at all to write most control characters. */
		if (character < ' ' && character != '\n' && character != '\t')
			character = UTF8_REPLACEMENT;
		if (character >= 0x7f || strchr("<>&\"'", (int)character))
			fprintf(file, "&#%u;", character);
		else
			putc((int)character, file);
	}
}

/* Where in the program a verb was called. */
#pragma once

#include "provider/text/line.h"

/* Return addresses, innermost first. The library and its inline functions take up to three. */
struct site {
	void *frames[4];
};

/* Before any lock is held, since the first unwinding loads a library. */
void site_prepare(void);

/* Empty on the progress thread. */
struct site site_here(void);

/* Adds " WHAT at object+0xoffset in function (file:line).", or as much of that as is known. */
void line_add_site(struct line *line, const char *what, const struct site *site);

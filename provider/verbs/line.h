/* A line of text that is built up piece by piece. What does not fit is cut off. */
#pragma once

#include <stddef.h>

struct line {
	size_t length;
	char text[1200];
};

__attribute__((format(printf, 2, 3))) void line_add(struct line *line, const char *format, ...);

/* Writes it with a newline, in one piece. A closed pipe raises no SIGPIPE. */
void line_write(struct line *line, int fd);

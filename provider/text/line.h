/* A line of text that is built up piece by piece. What does not fit is cut off. */
#pragma once

#include <stddef.h>

struct line {
	size_t length;
	char text[1200];
};

__attribute__((format(printf, 2, 3))) void line_add(struct line *line, const char *format, ...);

/* Prints it on the program's stderr, with a newline. Never waits. */
void line_say(struct line *line);

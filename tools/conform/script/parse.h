/* From text to steps. It reads no file and makes no system call. */
#pragma once

#include "tools/conform/script/step.h"

#define MAX_STEPS 10000

struct mistake {
	unsigned int line;
	char text[256];
};

struct script {
	char purpose[MAX_LINE_LENGTH]; /* the opening comment's first line */
	struct step *steps;	       /* the first is `qp` */
	size_t count;
};

/* Any bytes will do as `text`. Returns 0, or a negative errno with the mistake. */
int script_parse(struct script *script, const char *text, size_t length, struct mistake *mistake);
void script_free(struct script *script);

/* A line between the tester and the driver, which may have words that a script may not. */
int message_parse(struct step *step, char *line, struct mistake *mistake);

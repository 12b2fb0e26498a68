#include "transport/observe/cause.h"

#define CAUSE_ROW(name, text) [CAUSE_##name] = { #name, text },
static const struct {
	const char *name, *text;
} causes[CAUSE_COUNT] = { [CAUSE_NONE] = { "NONE", "nothing is wrong" }, CAUSES(CAUSE_ROW) };

const char *cause_name(enum cause cause)
{
	return causes[cause].name;
}

const char *cause_text(enum cause cause)
{
	return causes[cause].text;
}

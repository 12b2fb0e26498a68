#include "provider/host/kindness.h"

#define KINDNESS_NAME(identifier, name) name,

const char *kindness_name(enum kindness kindness)
{
	static const char *const names[] = { KINDNESSES(KINDNESS_NAME) };

	return names[kindness];
}

/* The files in lib/uroce, which is found from the command's own path. */
#pragma once

#include <limits.h>

#include "provider/text/complaint.h"

#define AGENT_FILE "uroce-agent"
#define PRELOAD_FILE "liburoce-preload.so"
/* libibverbs adds the suffix of its own release. */
#define PROVIDER_STEM "liburoce"

struct parts {
	char folder[PATH_MAX - NAME_MAX];
};

/* Checks that a run's parts can be used, and gives the agent's path. */
int parts_find(struct parts *parts, char agent[PATH_MAX], struct complaint *complaint);

/* Gives the path of one of them. */
int find_own_part(const char *name, char path[PATH_MAX], struct complaint *complaint);

/* Finds scripts and reads them. */
#pragma once

#include "provider/text/complaint.h"
#include "tools/conform/script/parse.h"

struct entry {
	char *path;
	char *name; /* the path below the folder that was given, without the suffix */
	struct script script;
};

struct catalog {
	const char *filter; /* a pattern that names must contain, or NULL */
	struct entry *entries;
	size_t count;
	unsigned int mistakes; /* each has been printed */
};

/* Adds a file, or a folder's scripts in order. Returns 0, or a negative errno with the complaint.
 */
int catalog_add(struct catalog *catalog, const char *path, struct complaint *complaint);
void catalog_free(struct catalog *catalog);

#pragma once

#include "tools/uroce/flags.h"
#include "tools/uroce/leftovers.h"

typedef int put_variable(const char *name, const char *value, void *context);

/*
 * Settles and checks the settings, and writes the files that a program will read. Only then does it
 * call `put` for each variable of the environment; an empty value is to be unset.
 */
int device_prepare(struct options *options, enum user user, put_variable *put,
		   struct complaint *complaint);

/* Fails if io_uring is blocked. */
int device_check_uring(struct complaint *complaint);

/* Gives the path of a file in lib/uroce. */
int find_own_part(const char *name, char path[PATH_MAX], struct complaint *complaint);

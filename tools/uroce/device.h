/* The steps from the flags of `run` or `env` to a host that a program can use. */
#pragma once

#include "tools/uroce/flags.h"
#include "tools/uroce/leftovers.h"

/*
 * Settles and checks the settings, and writes the files that a program will read. Only then does it
 * call `put` for each variable of the environment; an empty value is to be unset.
 */
int device_prepare(struct options *options, enum user user, put_variable *put,
		   struct complaint *complaint);

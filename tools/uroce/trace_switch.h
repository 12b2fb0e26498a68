/* `uroce trace`, and the flags that it shares with `uroce run`. */
#pragma once

#include "tools/uroce/flags.h"

/* Creates the file of --trace, with O_TRUNC or O_APPEND, and fills in the settings' `trace`. */
int trace_settle(struct options *options, int how, struct complaint *complaint);

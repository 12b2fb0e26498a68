/* Carries out what `uroce stat` and `uroce trace` ask, by way of the agent. */
#pragma once

#include <stdbool.h>

#include "provider/text/complaint.h"

struct device;

/* Before the progress thread runs. Starts the trace that the settings or the agent ask for. */
int orders_start(struct device *device, struct complaint *complaint);

/* With the lock. Takes the orders that wait, and returns false if the agent has gone. */
bool orders_serve(struct device *device);

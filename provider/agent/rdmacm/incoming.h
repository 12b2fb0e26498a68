/* Turns what the connection manager hears into events. */
#pragma once

#include "transport/cm/cm.h"

extern const struct cm_callbacks incoming_callbacks;

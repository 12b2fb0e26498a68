/* The preload's side of provider/ipc/connections.h. */
#pragma once

#include "provider/ipc/cm_channel.h"

/* After each rdma_cm command that has succeeded. */
void connections_follow(const struct cm_call *call, const struct cm_result *result);

/* rdma_set_option. */
#pragma once

#include "provider/agent/rdmacm/id.h"

int options_set(struct command *command);

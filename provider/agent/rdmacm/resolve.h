/* From an IP address to a path. Failures to find one are events, not errors of the command. */
#pragma once

#include "provider/agent/rdmacm/id.h"

int resolve_ip(struct command *command);
int resolve_any(struct command *command);
int resolve_route(struct command *command);

/* What resolve_route does, for a caller that has no timeout to give. */
int resolve_path(struct cm_id *id);

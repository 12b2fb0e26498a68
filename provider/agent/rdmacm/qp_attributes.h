/* What librdmacm passes to ibv_modify_qp and ibv_create_ah. The agent never touches a QP. */
#pragma once

#include "provider/agent/rdmacm/id.h"

void path_to_ah_attr(const struct settings *settings, const struct path *path,
		     struct ib_uverbs_ah_attr *attr);

int qp_attributes_get(struct command *command);

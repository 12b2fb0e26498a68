/* Gives an id its own address and port. */
#pragma once

#include "provider/agent/rdmacm/id.h"

#define IPOIB_IS_NOT_ROCE "RDMA_PS_IPOIB is for InfiniBand only. On RoCE, use RDMA_PS_UDP."

int bind_id(struct cm_id *id, const struct endpoint *endpoint);

int bind_command_ip(struct command *command);
int bind_command_any(struct command *command);
int bind_command_listen(struct command *command);

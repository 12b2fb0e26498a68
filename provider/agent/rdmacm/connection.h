/* The commands that make the connection manager send something. */
#pragma once

#include "provider/agent/rdmacm/id.h"

int connection_connect(struct command *command);

/* Answers a request; or, without parameters, a reply. */
int connection_accept(struct command *command);

int connection_reject(struct command *command);
int connection_notify(struct command *command);
int connection_disconnect(struct command *command);

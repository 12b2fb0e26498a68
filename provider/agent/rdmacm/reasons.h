/*
 * A REJ has room for a number only. The whole reason goes on the board, in the notes of the agent's
 * own slot, where the preload of a peer on this machine finds it. Only the latest few are kept.
 */
#pragma once

#include "provider/agent/rdmacm/id.h"

/* Says why `pid`, or with 0 the device, refuses or has not answered the connection's request. */
__attribute__((format(printf, 3, 4))) void reason_post(const struct cm_connection *connection,
						       int pid, const char *format, ...);

/* `wanted` has no family if the request does not name an IP address. */
void reason_post_no_listener(const struct cm_connection *connection, const struct endpoint *wanted);

/* Call before an id lets go of its connection, which refuses it if it is not established. */
void reason_post_release(const struct cm_id *id);

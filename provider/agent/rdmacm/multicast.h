/* Joining tells the program a group's address. Its QP is attached, and gets data, through verbs. */
#pragma once

#include "provider/agent/rdmacm/id.h"

#define MAX_GROUPS 65536

/* One id's membership. */
struct group {
	struct table_entry entry;
	struct list in_id;
	struct cm_id *id;
	uint32_t events_reported;
};

int multicast_join_ip(struct command *command);
int multicast_join_any(struct command *command);
int multicast_leave(struct command *command);
void multicast_leave_all(struct cm_id *id);

/* Which pipes the program's threads are asleep on, as /proc shows it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "provider/nic/event_queue.h"

#define MAX_AWAITED 256

struct sleepers {
	bool has_looked;
	bool any_runs; /* so the program may only be slow */
	unsigned int count;
	struct awaited {
		dev_t device;
		ino_t inode;
		bool is_edge_triggered;
	} awaited[MAX_AWAITED];
};

/*
 * `sleepers` starts zeroed, and is filled in by the first call. Returns NULL unless a thread waits
 * for the queue in read, poll, select or epoll, and no thread runs.
 */
const struct awaited *sleepers_find(struct sleepers *sleepers, const struct event_queue *queue);

/* Notices a thread that waits for the answer to a resolve call when it has had it already. */
#pragma once

#include "provider/preload/channels.h"

/* After each rdma_cm command, whether it has failed or not. */
void spent_events_follow(const struct channel *channel, const struct cm_call *call,
			 const struct cm_result *result, int error);

/* Before a thread sleeps until the channel has an event. */
void spent_events_note_wait(const struct channel *channel);

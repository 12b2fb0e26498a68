/* What the agent does for each request. */
#pragma once

#include "provider/agent/clients.h"

struct answer {
	struct reply reply;
	struct descriptors lent; /* they stay the agent's */
};

/* Fills a zeroed answer. Fails if the client broke the protocol, and is to be dropped. */
int request_answer(struct client *client, const struct request *request, size_t length,
		   struct answer *answer);

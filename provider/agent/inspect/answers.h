/* The requests of provider/ipc/inquiry.h. Each returns the reply's number, or its error. */
#pragma once

#include "provider/agent/requests.h"

int answer_take_orders(struct client *client, const union any_request *request,
		       struct answer *answer);
int answer_overview(struct client *client, const union any_request *request, struct answer *answer);
int answer_order(struct client *client, const union any_request *request, struct answer *answer);
int answer_port_counters(struct client *client, const union any_request *request,
			 struct answer *answer);

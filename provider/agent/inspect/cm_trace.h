/* Writes the CM's messages, state changes and events to the trace of the program they belong to. */
#pragma once

#include "provider/agent/rdmacm/id.h"
#include "provider/text/record.h"

void cm_trace_notice(struct qp1 *qp1, const struct event *event);
void cm_trace_event(const struct cm_id *id, enum rdma_cm_event_type type, int status);

/* As ADDRESS:PORT. Adds nothing if there is no address yet. */
void record_endpoint(struct record *record, const char *key, const struct endpoint *endpoint);

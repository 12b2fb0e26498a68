/* Writes a line for each event of a process' engine and link. Every call needs the device's lock.
 */
#pragma once

#include "provider/ipc/inquiry.h"
#include "provider/text/record.h"
#include "transport/observe/event.h"

struct device;

/* Starts zeroed. */
struct tracer {
	bool is_on, json;
	int fd;
	unsigned int wanted_by_others; /* the observer's events without a trace */
	uint64_t lost_lines;	       /* since the last that was printed */
};

/* `path` is absolute, or TRACE_TO_STDERR. Returns 0 or a negative errno. */
int trace_start(struct device *device, const char *path, bool json);
void trace_stop(struct device *device);

/* These are for when the tracer is on. */
void trace_event(struct device *device, const struct event *event);

/* For lines that are no event of the engine. */
void trace_begin(const struct device *device, struct record *record, const char *event);
void trace_write(struct device *device, struct record *record);

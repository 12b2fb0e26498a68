#pragma once

#include "pcap/replay/replay.h"
#include "tests/pcap/trace.h"

struct outcome {
	uint64_t compared, differences;
	uint64_t freedoms[FREEDOM_COUNT];
	unsigned int gaps; /* a bit for each that any flow has */
	char found[256];   /* the differences, such as "4 msn, 6 pad" */
};

/* Replays the trace, and releases it. */
struct outcome replay_trace(struct trace *trace);

/* A capture in memory, to be damaged and then judged. Frames are numbered from 1. */
#pragma once

#include "pcap/check/checker.h"
#include "pcap/read/reader.h"

struct record {
	struct rdma_frame frame;
	uint8_t headers[MAX_NETWORK_HEADERS_LENGTH];
	uint8_t bytes[MAX_PACKET_LENGTH + 64];
};

/* Traces share their records, which last until records_release. */
struct trace {
	struct record **records;
	size_t count, room;
	uint8_t least_ack_timeout; /* 0 for the checker's own */
};

struct verdict {
	uint64_t counts[RULE_COUNT], first_frames[RULE_COUNT];
	uint64_t violations;
	char first_violation[256];
};

struct record *record_copy(const struct rdma_frame *frame);
/* Makes the ICRC right; with `_resize` the lengths in IPv4 and UDP too. */
void record_seal(struct record *record);
void record_resize(struct record *record, size_t length);
/* Writes out what was changed in the frame's `packet` and `cm`, and seals it. */
void record_encode(struct record *record);
void records_release(void);

void trace_load(struct trace *trace, const char *path);
void trace_insert(struct trace *trace, size_t number, struct record *record);
void trace_remove(struct trace *trace, size_t number);
void trace_release(struct trace *trace);

struct verdict trace_judge(const struct trace *trace);
/* As a bad sniffer would show it: midway, one-way, with frames lost, repeated, late or cut. */
struct verdict trace_judge_badly_captured(const struct trace *trace, uint64_t seed);

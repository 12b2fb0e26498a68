/* A peer that reads and writes an MR, to learn which pages the device takes for it. */
#pragma once

#include "tests/explain/said.h"

enum {
	PROBED = 3000, /* bytes; with a path MTU of 1024, several packets */
	OLD = 1001,    /* patterns */
	NEW,
	WRITTEN,
};

struct probe {
	struct endpoint *peer;
	struct ibv_mr *mr;
	uint8_t *memory;
};

/* Fills the memory with OLD, and registers it. What uroce says is recorded from here on. */
struct probe probe_register(void *memory, size_t length);

/* These put WRITTEN there, and add to a word and return its old value. */
void probe_write(const struct probe *probe, size_t offset, enum ibv_wc_status status);
uint64_t probe_add(const struct probe *probe, size_t offset, uint64_t addend);

/* Whether a READ gives the pattern, which starts `pattern_offset` before the bytes. */
bool probe_reads(const struct probe *probe, size_t offset, uint32_t pattern, size_t pattern_offset);

/* The MR still has its OLD bytes at `offset`, and a WRITE there can be read back. */
void check_old_pages_serve(const struct probe *probe, size_t offset);

/* How the engine touches the program's memory. Each call returns false if it is not mapped. */
#pragma once

#include "transport/wire/opcode.h"

struct atomic_request {
	enum operation operation;
	uint64_t swap_add, compare;
};

struct memory;

struct memory_ops {
	bool (*read)(struct memory *memory, void *to, uint64_t from, size_t length);
	/* The last byte must become visible last. */
	bool (*write)(struct memory *memory, uint64_t to, const void *from, size_t length);
	bool (*atomic)(struct memory *memory, uint64_t at, const struct atomic_request *request,
		       uint64_t *original);
};

struct memory {
	const struct memory_ops *ops;
	/*
	 * Set by a call, whether it fails or not, that was for pages which the program has given up
	 * since it registered them. It names how. The engine reports it, and clears it.
	 */
	const char *given_up_by;
};

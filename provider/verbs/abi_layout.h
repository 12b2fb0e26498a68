/*
 * Learns from the loaded libibverbs where it keeps things. Its name is no guide: releases have
 * moved the table's slots without changing the ABI's number, and distributions patch them.
 */
#pragma once

#include "provider/text/complaint.h"
#include "provider/verbs/abi.h"

enum {
	ABI_OLDEST_RELEASE = 36,
	ABI_NEWEST_RELEASE = 65,
	/* Room for all that the library may come to keep in its table and in its context. */
	ABI_TABLE_SLOTS = 256,
	ABI_CONTEXT_SIZE = 4096,
};

typedef void abi_set_ops(void *context, const abi_function *table);

/*
 * Puts each of `operations` in its slot of `table`, which starts empty, or says why it cannot.
 * `offset` is that of ibv_context in the library's context.
 */
int abi_lay_out_table(abi_set_ops *set_ops, size_t offset, const abi_function operations[OP_COUNT],
		      abi_function table[ABI_TABLE_SLOTS], struct complaint *complaint);

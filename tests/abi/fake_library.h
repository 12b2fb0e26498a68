/* A libibverbs from the future, which differs from the newest known one as a test asks. */
#pragma once

#include "provider/verbs/abi.h"

struct fake {
	enum abi_operation added_after; /* a new operation follows this one in the table */
	size_t context_growth;		/* bytes added to the end of ibv_context */
	size_t newer_builders;		/* after wr_abort */
	const abi_function *driver;	/* as registered */
};

extern struct fake fake;

struct ibv_context *fake_open(void);
abi_function fake_operation(struct ibv_context *verbs, enum abi_operation operation);

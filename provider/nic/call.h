/* The verb that this thread is in, for explanations. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct call {
	const char *verb; /* such as "ibv_reg_mr"; NULL on the progress thread */
	bool has_request;
	uint64_t wr_id; /* of the request that is being posted */
};

extern _Thread_local struct call current_call __attribute__((tls_model("initial-exec")));

static inline void call_begin(const char *verb)
{
	current_call = (struct call){ verb };
}

static inline void call_note_request(uint64_t wr_id)
{
	current_call.has_request = true;
	current_call.wr_id = wr_id;
}

/* The middleware that churn.c sends its buffers through. Each function exits if it fails. */
#pragma once

#include <stddef.h>

struct carrier_address {
	char bytes[4096];
};

void carrier_open(struct carrier_address *ours);
void carrier_connect(const struct carrier_address *theirs);
void carrier_progress(void);

/* These return when the buffer is the caller's again. */
void carrier_send(const void *buffer, size_t length);
void carrier_receive(void *buffer, size_t length);

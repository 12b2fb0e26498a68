/* How IP addresses and ports travel in a request: IBTA annex A11. */
#pragma once

#include "provider/agent/rdmacm/endpoint.h"
#include "transport/wire/mad.h"

/* The program's private data follows. */
#define IP_HEADER_LENGTH 36

/* Sets the service ID, and the start of the private data. */
void ip_header_write(struct cm_message *request, uint16_t port_space, const struct endpoint *source,
		     const struct endpoint *destination);

/* Returns the port space, or -EPROTO. */
int ip_header_read(const struct cm_message *request, struct endpoint *source,
		   struct endpoint *destination);

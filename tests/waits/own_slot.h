#pragma once

#include <unistd.h>

#include "provider/ipc/agent_client.h"
#include "tests/rdmacm/fixture/cm.h"
#include "transport/base/address.h"

/* This process' slot on the board of the loopback device, which it must have open. */
static inline struct board_slot *own_slot(void)
{
	struct agent_session visit;
	struct in6_addr address;
	unsigned int slot = 0;

	CHECK(address_parse(LOOPBACK, &address));
	CHECK_EQUAL(agent_visit(&address, DEFAULT_UDP_PORT, &visit), 0);
	while (slot < MAX_SLOTS && visit.board->slots[slot].pid != getpid())
		slot++;
	CHECK(slot < MAX_SLOTS);
	return &visit.board->slots[slot];
}

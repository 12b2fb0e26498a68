/* The agent stands in for the kernel's control path: one for each device, while it is in use. */
#pragma once

#include "provider/agent/clients.h"
#include "provider/agent/inspect/sysfs.h"
#include "provider/agent/loop.h"
#include "provider/agent/rdmacm/rdmacm.h"
#include "provider/agent/senders.h"
#include "provider/agent/slots.h"

struct agent {
	struct settings settings;
	struct loop loop;
	struct clients clients;
	struct senders senders;
	struct slots slots;
	struct rdmacm rdmacm;
	struct port_counters earlier_counters; /* as the agent before left them */
};

/* mprotect() binds the CPU and not a NIC, so the device has to get past it. */
#pragma once

#include "provider/memory/guarded.h"

/* For a transfer that has faulted. It is slow, and fails only if the pages are gone. */
bool protected_transfer(const struct transfer *transfer);

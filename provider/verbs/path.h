/* What Linux asks of a destination GID, for any RoCE NIC, before it looks for the MAC address. */
#pragma once

#include "provider/nic/nic.h"

/*
 * Without the lock, since it may ask the host's routing table. Sends nothing. Returns 0, or a
 * negative errno that it has reported. `qpn` is 0 for an address handle.
 */
int path_check(struct nic *nic, uint32_t qpn, const struct ibv_ah_attr *attr);

/* Without the lock, before a QP is connected. It may wait a moment for the peer's agent. */
void path_prepare(struct nic *nic, const struct ibv_ah_attr *attr, uint32_t dest_qp);

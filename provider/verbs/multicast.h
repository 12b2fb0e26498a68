/* Multicast. The agent gives the process a socket for each group that it is in. */
#pragma once

#include <infiniband/verbs.h>

struct context;
struct device;

int verb_attach_mcast(struct ibv_qp *verbs, const union ibv_gid *gid, uint16_t lid);
int verb_detach_mcast(struct ibv_qp *verbs, const union ibv_gid *gid, uint16_t lid);

/* With the lock. Detaches the QPs of a context that is being closed. */
void multicast_leave_all(struct context *context);

/* With the lock, for a device that is lost. */
void multicast_close_sockets(struct device *device);

/* The verbs of multicast groups. */
#pragma once

#include <infiniband/verbs.h>

int verb_attach_mcast(struct ibv_qp *verbs, const union ibv_gid *gid, uint16_t lid);
int verb_detach_mcast(struct ibv_qp *verbs, const union ibv_gid *gid, uint16_t lid);

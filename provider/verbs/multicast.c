#include "provider/verbs/multicast.h"

#include "provider/verbs/qp.h"

static int change(struct ibv_qp *verbs, const union ibv_gid *gid,
		  int (*how)(struct object *qp, const struct in6_addr *group))
{
	struct in6_addr group;

	memcpy(&group, gid->raw, sizeof(group));
	return verb_result(how(object_of_qp(verbs), &group));
}

int verb_attach_mcast(struct ibv_qp *verbs, const union ibv_gid *gid, uint16_t lid)
{
	return change(verbs, gid, nic_attach_group);
}

int verb_detach_mcast(struct ibv_qp *verbs, const union ibv_gid *gid, uint16_t lid)
{
	return change(verbs, gid, nic_detach_group);
}

/* What goes by the caller's capabilities. It starts with all of them, as its agent does. */
#include <linux/capability.h>
#include <sys/syscall.h>

#include "tests/explain/said.h"
#include "tests/rdmacm/fixture/cm.h"

static void set_effective(unsigned int capability, bool is_held)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	CHECK_EQUAL(syscall(SYS_capget, &header, sets), 0);
	sets[0].effective &= ~CAP_TO_MASK(capability);
	sets[0].effective |= is_held ? CAP_TO_MASK(capability) : 0;
	CHECK_EQUAL(syscall(SYS_capset, &header, sets), 0);
}

CASE(a_controlled_qkey_needs_cap_net_raw)
{
	struct endpoint *self = pair_open(&ud_shape);
	struct ibv_qp_attr attr = { .qkey = 0x7fffffff };

	record_stderr();
	set_effective(CAP_NET_RAW, false);
	CHECK_EQUAL(ibv_modify_qp(self->qp, &attr, IBV_QP_QKEY), 0);
	attr.qkey = 0x80010000;
	CHECK_EQUAL(ibv_modify_qp(self->qp, &attr, IBV_QP_QKEY), EPERM);
	CHECK_EQUAL(query(self).qkey, 0x7fffffff);
	EXPECT_SAID("ibv_modify_qp * (1). Q_Key 0x80010000 *CAP_NET_RAW");
	set_effective(CAP_NET_RAW, true);
	CHECK_EQUAL(ibv_modify_qp(self->qp, &attr, IBV_QP_QKEY), 0);
	CHECK_EQUAL(query(self).qkey, attr.qkey);
}

CASE(a_low_port_needs_cap_net_bind_service)
{
	struct rdma_cm_id *id;

	record_stderr();
	set_effective(CAP_NET_BIND_SERVICE, false);
	id = make_id(make_events(), RDMA_PS_TCP);
	CHECK_EQUAL(rdma_bind_addr(make_id(id->channel, RDMA_PS_TCP), at(LOOPBACK, 1024)), 0);
	CHECK_ERRNO(rdma_bind_addr(id, at(LOOPBACK, 1023)), EACCES);
	CHECK_ERRNO(rdma_resolve_addr(id, at(LOOPBACK, 1023), at(LOOPBACK, 7000), RESOLVE_MS),
		    EACCES);
	EXPECT_SAID("Port 1023 needs CAP_NET_BIND_SERVICE");
	set_effective(CAP_NET_BIND_SERVICE, true);
	/* On Linux a channel serves only the credentials that opened it. */
	id = make_id(make_events(), RDMA_PS_TCP);
	CHECK_EQUAL(rdma_bind_addr(id, at(LOOPBACK, 1023)), 0);
}

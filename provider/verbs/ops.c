/* The provider as libibverbs sees it. What is not listed here fails with EOPNOTSUPP. */
#include "provider/verbs/cq.h"
#include "provider/verbs/cq_ex.h"
#include "provider/verbs/device_memory.h"
#include "provider/verbs/mr.h"
#include "provider/verbs/multicast.h"
#include "provider/verbs/qp.h"
#include "provider/verbs/query.h"
#include "provider/verbs/srq.h"

#define VERB(name) [OP_##name] = (abi_function)verb_##name

static void *open_context(struct ibv_context *verbs)
{
	static const struct engine_signals signals = { cq_signal, context_raise };

	return context_open(verbs, &signals);
}

static const struct abi_provider provider = {
	.open = open_context,
	.operations = {
		[OP_free_context] = (abi_function)context_close,
		VERB(query_device_ex),
		VERB(query_port),
		VERB(query_rt_values),
		VERB(alloc_pd),
		VERB(alloc_parent_domain),
		VERB(dealloc_pd),
		VERB(alloc_td),
		VERB(dealloc_td),
		VERB(create_ah),
		VERB(destroy_ah),
		VERB(reg_mr),
		VERB(rereg_mr),
		VERB(dereg_mr),
		VERB(advise_mr),
		VERB(alloc_mw),
		VERB(dealloc_mw),
		VERB(bind_mw),
		VERB(alloc_dm),
		VERB(free_dm),
		VERB(reg_dm_mr),
		VERB(create_cq),
		VERB(create_cq_ex),
		VERB(resize_cq),
		VERB(destroy_cq),
		VERB(poll_cq),
		VERB(req_notify_cq),
		VERB(open_xrcd),
		VERB(close_xrcd),
		VERB(create_srq),
		VERB(create_srq_ex),
		VERB(modify_srq),
		VERB(query_srq),
		VERB(get_srq_num),
		VERB(destroy_srq),
		VERB(post_srq_recv),
		VERB(create_qp),
		VERB(create_qp_ex),
		VERB(open_qp),
		VERB(modify_qp),
		VERB(query_qp),
		VERB(destroy_qp),
		VERB(post_send),
		VERB(post_recv),
		VERB(attach_mcast),
		VERB(detach_mcast),
	},
};

__attribute__((constructor)) static void register_provider(void)
{
	abi_register(&provider);
}

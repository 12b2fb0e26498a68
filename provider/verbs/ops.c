/* The provider as libibverbs sees it. What is not listed here fails with EOPNOTSUPP. */
#include "provider/verbs/cq.h"
#include "provider/verbs/memory.h"
#include "provider/verbs/multicast.h"
#include "provider/verbs/qp.h"
#include "provider/verbs/query.h"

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
		VERB(alloc_pd),
		VERB(dealloc_pd),
		VERB(reg_mr),
		VERB(dereg_mr),
		VERB(create_ah),
		VERB(destroy_ah),
		VERB(create_cq),
		VERB(destroy_cq),
		VERB(poll_cq),
		VERB(req_notify_cq),
		VERB(create_qp),
		VERB(destroy_qp),
		VERB(modify_qp),
		VERB(query_qp),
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

#include "tests/abi/fake_library.h"

#include <stdlib.h>

#include "transport/base/util.h"

enum {
	ALLOC_CONTEXT_WORD = 5, /* in the driver's structure */
	QP_IS_EXTENDED = 2,
};

struct verbs_ex_private {
	abi_function operations[OP_COUNT];
};

struct context {
	void *newer_fields[20];
	struct verbs_context known;
};

struct fake fake;

void verbs_register_driver_77(const abi_function *driver);
void *alloc_context(struct ibv_device *device, int fd, size_t size, void *offset,
		    uint32_t id) __asm__("_verbs_init_and_alloc_context");
void verbs_set_ops(struct context *context, const abi_function *table);
void verbs_uninit_context(struct context *context);

void verbs_register_driver_77(const abi_function *driver)
{
	fake.driver = driver;
}

void *alloc_context(struct ibv_device *device, int fd, size_t size, void *offset, uint32_t id)
{
	struct context *context = calloc(1, size);

	context->known.context.device = device;
	context->known.sz = sizeof(*context) + fake.context_growth;
	context->known.priv = calloc(1, sizeof(struct verbs_ex_private));
	return context;
}

/* Of the public copies, it makes those that the test's operations need. */
void verbs_set_ops(struct context *context, const abi_function *table)
{
	struct verbs_context *known = &context->known;
	abi_function *operations = known->priv->operations;

	for (unsigned int operation = 0; operation < OP_COUNT; operation++)
		operations[operation] = table[operation + (operation > fake.added_after)];
	known->query_device_ex = (void *)operations[OP_query_device_ex];
	known->context.ops._compat_query_qp = (void *)operations[OP_query_qp];
	known->context.ops.post_send = (void *)operations[OP_post_send];
}

void verbs_uninit_context(struct context *context)
{
	free(context->known.priv);
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	size_t offset = offsetof(struct ibv_qp_ex, wr_abort) +
			(1 + fake.newer_builders) * sizeof(abi_function);

	if (offset >= sizeof(struct abi_qp) ||
	    !(*(uint32_t *)((char *)qp + offset) & QP_IS_EXTENDED))
		return NULL;
	return (struct ibv_qp_ex *)qp;
}

struct ibv_context *fake_open(void)
{
	static struct ibv_device device;
	struct context *(*open)(struct ibv_device *, int, void *) =
		(void *)fake.driver[ALLOC_CONTEXT_WORD];
	struct context *context = open(&device, -1, NULL);

	return context ? &context->known.context : NULL;
}

abi_function fake_operation(struct ibv_context *verbs, enum abi_operation operation)
{
	return container_of(verbs, struct verbs_context, context)->priv->operations[operation];
}

#include "provider/verbs/abi_layout.h"

#include <errno.h>
#include <stdlib.h>

#include "transport/base/util.h"

#define NAME(name, release) #name,
#define FIRST_RELEASE(name, release) release,
static const char *const names[OP_COUNT] = { ABI_OPERATIONS(NAME) };
static const uint8_t first_release[OP_COUNT] = { ABI_OPERATIONS(FIRST_RELEASE) };

/* Where verbs_set_ops leaves a public copy, as a distance from ibv_context; 0 for nowhere. */
#define AT(field) \
	((int)offsetof(struct verbs_context, field) - (int)offsetof(struct verbs_context, context))
#define BASIC(name) [OP_##name] = AT(context.ops.name)
#define COMPAT(name) [OP_##name] = AT(context.ops._compat_##name)
#define EXTENDED(name) [OP_##name] = AT(name)
static const int public_copy[OP_COUNT] = {
	BASIC(alloc_mw),	   BASIC(bind_mw),
	BASIC(dealloc_mw),	   BASIC(poll_cq),
	BASIC(post_recv),	   BASIC(post_send),
	BASIC(post_srq_recv),	   BASIC(req_notify_cq),
	COMPAT(alloc_pd),	   COMPAT(async_event),
	COMPAT(attach_mcast),	   COMPAT(cq_event),
	COMPAT(create_ah),	   COMPAT(create_cq),
	COMPAT(create_qp),	   COMPAT(create_srq),
	COMPAT(dealloc_pd),	   COMPAT(dereg_mr),
	COMPAT(destroy_ah),	   COMPAT(destroy_cq),
	COMPAT(destroy_qp),	   COMPAT(destroy_srq),
	COMPAT(detach_mcast),	   COMPAT(modify_qp),
	COMPAT(modify_srq),	   COMPAT(query_qp),
	COMPAT(query_srq),	   COMPAT(reg_mr),
	COMPAT(rereg_mr),	   COMPAT(resize_cq),
	EXTENDED(advise_mr),	   EXTENDED(alloc_dm),
	EXTENDED(alloc_null_mr),   EXTENDED(alloc_parent_domain),
	EXTENDED(alloc_td),	   EXTENDED(close_xrcd),
	EXTENDED(create_qp_ex),	   EXTENDED(create_srq_ex),
	EXTENDED(dealloc_td),	   EXTENDED(free_dm),
	EXTENDED(get_srq_num),	   EXTENDED(modify_cq),
	EXTENDED(open_qp),	   EXTENDED(open_xrcd),
	EXTENDED(query_device_ex), EXTENDED(query_rt_values),
	EXTENDED(reg_dm_mr),	   [OP_create_flow] = AT(ibv_create_flow),
};

/* A context that the library has not made, and that is only ever written to. */
struct scratch {
	void *context[ABI_CONTEXT_SIZE / sizeof(void *)];
	void *private_part[2 * ABI_TABLE_SLOTS];
	char marks[ABI_TABLE_SLOTS];
	abi_function table[ABI_TABLE_SLOTS];
};

/* Hands over a table with another mark in each slot, and sees where the marks turn up. */
static int read_back(abi_set_ops *set_ops, size_t offset, int slots[OP_COUNT])
{
	struct scratch *scratch = calloc(1, sizeof(*scratch));
	char *verbs;

	if (!scratch)
		return -ENOMEM;
	verbs = (char *)scratch->context + offset;
	*(void **)(verbs + AT(priv)) = scratch->private_part;
	for (int slot = 0; slot < ABI_TABLE_SLOTS; slot++)
		scratch->table[slot] = (abi_function)&scratch->marks[slot];
	set_ops(scratch->context, scratch->table);
	for (int operation = 0; operation < OP_COUNT; operation++) {
		uintptr_t slot =
			*(uintptr_t *)(verbs + public_copy[operation]) - (uintptr_t)scratch->marks;

		slots[operation] =
			public_copy[operation] && slot < ABI_TABLE_SLOTS ? (int)slot : -1;
	}
	free(scratch);
	return 0;
}

static int count_between(int before, int after, int release)
{
	int count = 0;

	for (int operation = before + 1; operation < after; operation++)
		count += first_release[operation] <= release;
	return count;
}

/* Operations with no public copy are placed only if some known release has just this gap. */
static void fill_gap(int slots[OP_COUNT], int before, int after)
{
	int release = ABI_NEWEST_RELEASE;
	int slot = slots[before];

	while (count_between(before, after, release) != slots[after] - slots[before] - 1)
		if (--release < ABI_OLDEST_RELEASE)
			return;
	for (int operation = before + 1; operation < after; operation++)
		if (first_release[operation] <= release)
			slots[operation] = ++slot;
}

static void fill_gaps(int slots[OP_COUNT])
{
	int before = -1;

	for (int operation = 0; operation < OP_COUNT; operation++) {
		if (slots[operation] < 0)
			continue;
		if (before >= 0)
			fill_gap(slots, before, operation);
		before = operation;
	}
}

int abi_lay_out_table(abi_set_ops *set_ops, size_t offset, const abi_function operations[OP_COUNT],
		      abi_function table[ABI_TABLE_SLOTS], struct complaint *complaint)
{
	int slots[OP_COUNT];

	if (read_back(set_ops, offset, slots))
		return complain(complaint, -ENOMEM, "there is no memory to check its layout");
	fill_gaps(slots);
	for (int operation = 0; operation < OP_COUNT; operation++) {
		int slot = slots[operation];

		if (!operations[operation])
			continue;
		if (slot < 0 || table[slot])
			return complain(complaint, -EOPNOTSUPP,
					"its table of operations has changed around %s",
					names[operation]);
		table[slot] = operations[operation];
	}
	return 0;
}

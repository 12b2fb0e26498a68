#include "provider/verbs/cq_ex.h"

#include <errno.h>

#include "provider/nic/call.h"
#include "provider/os/clock.h"
#include "provider/verbs/cq.h"

#define KNOWN_FIELDS \
	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | \
	 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

static struct verbs_cq *polled(struct ibv_cq_ex *extended)
{
	return container_of(extended, struct verbs_cq, extended);
}

static int next_poll(struct ibv_cq_ex *extended)
{
	struct verbs_cq *cq = polled(extended);
	int count;

	call_begin("ibv_start_poll");
	object_check_live(&cq->object);
	count = nic_poll_entry(&cq->object, &cq->current);
	if (count <= 0)
		return count ? -count : ENOENT;
	extended->wr_id = cq->current.wc.wr_id;
	extended->status = cq->current.wc.status;
	return 0;
}

static void end_poll(struct ibv_cq_ex *extended)
{
	pthread_mutex_unlock(&polled(extended)->poll_lock);
}

static int start_poll(struct ibv_cq_ex *extended, struct ibv_poll_cq_attr *attr)
{
	int error;

	if (attr && attr->comp_mask)
		return EINVAL;
	pthread_mutex_lock(&polled(extended)->poll_lock);
	error = next_poll(extended);
	if (error)
		end_poll(extended);
	return error;
}

#define READER(type, name, member) \
	static type read_##name(struct ibv_cq_ex *extended) \
	{ \
		return polled(extended)->current.member; \
	}

READER(enum ibv_wc_opcode, opcode, wc.opcode)
READER(uint32_t, vendor_err, wc.vendor_err)
READER(uint32_t, byte_len, wc.byte_len)
READER(__be32, imm_data, wc.imm_data)
READER(uint32_t, qp_num, wc.qp_num)
READER(uint32_t, src_qp, wc.src_qp)
READER(unsigned int, wc_flags, wc.wc_flags)
READER(uint32_t, slid, wc.slid)
READER(uint8_t, sl, wc.sl)
READER(uint8_t, dlid_path_bits, wc.dlid_path_bits)
READER(uint64_t, completion_ts, time)

static uint64_t read_wallclock(struct ibv_cq_ex *extended)
{
	uint64_t age = clock_now() - read_completion_ts(extended);
	struct timespec wall;

	clock_gettime(CLOCK_REALTIME, &wall);
	return (uint64_t)wall.tv_sec * SECOND + (uint64_t)wall.tv_nsec - age;
}

static void add_functions(struct ibv_cq_ex *extended)
{
	extended->start_poll = start_poll;
	extended->next_poll = next_poll;
	extended->end_poll = end_poll;
	extended->read_opcode = read_opcode;
	extended->read_vendor_err = read_vendor_err;
	extended->read_byte_len = read_byte_len;
	extended->read_imm_data = read_imm_data;
	extended->read_qp_num = read_qp_num;
	extended->read_src_qp = read_src_qp;
	extended->read_wc_flags = read_wc_flags;
	extended->read_slid = read_slid;
	extended->read_sl = read_sl;
	extended->read_dlid_path_bits = read_dlid_path_bits;
	extended->read_completion_ts = read_completion_ts;
	extended->read_completion_wallclock_ns = read_wallclock;
}

struct ibv_cq_ex *verb_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct nic *nic = nic_of(context);
	uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
	struct ibv_cq *cq;
	int error;

	nic_lock(nic);
	error = check_flags(nic_engine(nic), "wc_flags", attr->wc_flags, KNOWN_FIELDS);
	if (!error)
		error = check_flags(nic_engine(nic), "comp_mask", attr->comp_mask,
				    IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD);
	if (!error)
		error = check_flags(nic_engine(nic), "flags", flags,
				    IBV_CREATE_CQ_ATTR_SINGLE_THREADED |
					    IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN);
	nic_unlock(nic);
	if (verb_result(error))
		return NULL;
	cq = verb_create_cq(context, (int)attr->cqe, attr->channel, (int)attr->comp_vector);
	if (!cq)
		return NULL;
	if (flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN)
		cq_ignore_overrun(cq_of(cq));
	add_functions((struct ibv_cq_ex *)cq);
	return (struct ibv_cq_ex *)cq;
}

int verb_query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	if (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK)
		return verb_result(-EINVAL);
	/* As on mlx5, all the ticks are in tv_nsec. */
	if (values->comp_mask)
		values->raw_clock = (struct timespec){ .tv_nsec = (long)clock_now() };
	return 0;
}

#include "provider/agent/rdmacm/options.h"

#include <infiniband/sa.h>

#include "provider/agent/rdmacm/explain.h"
#include "provider/agent/rdmacm/resolve.h"

static bool flag_of(const struct command *command)
{
	int value;

	memcpy(&value, command->option, sizeof(value));
	return value;
}

static int set_type_of_service(struct command *command)
{
	command->id->type_of_service = command->option[0];
	return 0;
}

static int set_reuse(struct command *command)
{
	struct cm_id *id = command->id;

	if (id->state != ID_IDLE && (!flag_of(command) || id->state == ID_LISTENING))
		return refuse_state(id, "new, to change REUSEADDR");
	id->source.may_reuse = flag_of(command);
	return 0;
}

static int set_single_family(struct command *command)
{
	struct cm_id *id = command->id;

	if (id->state != ID_IDLE && id->state != ID_BOUND)
		return refuse_state(id, "new or bound, to change AFONLY");
	id->has_family_option = true;
	id->source.is_single_family = flag_of(command);
	return 0;
}

static int set_ack_timeout(struct command *command)
{
	struct cm_id *id = command->id;

	if (id->qp_type != IBV_QPT_RC && id->qp_type != IBV_QPT_XRC_SEND)
		return refuse(id->rdmacm, -EINVAL, "Only RC and XRC have an ACK_TIMEOUT.");
	id->has_ack_timeout = true;
	id->ack_timeout = command->option[0];
	return 0;
}

/* Takes the place of resolving the route. On Ethernet, the GIDs are the resolved addresses'. */
static int set_path(struct command *command)
{
	const uint32_t flags =
		IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL;
	struct path *path = &command->id->path;
	struct ibv_path_data data;

	if (command->option_length % sizeof(data))
		return -EINVAL;
	for (size_t at = 0; at < command->option_length; at += sizeof(data)) {
		uint8_t mtu;
		int error;

		memcpy(&data, command->option + at, sizeof(data));
		if (data.flags != flags)
			continue;
		error = resolve_path(command->id);
		if (error)
			return error;
		mtu = data.path.mtu & 0x3f;
		if (mtu >= IBV_MTU_256 && mtu < path->mtu)
			path->mtu = mtu;
		path->traffic_class = data.path.tclass;
		return 0;
	}
	return -EINVAL;
}

static const struct option {
	uint32_t level, name;
	size_t length; /* or 0 for any */
	int (*set)(struct command *command);
} options[] = {
	{ RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, sizeof(uint8_t), set_type_of_service },
	{ RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, sizeof(int), set_reuse },
	{ RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, sizeof(int), set_single_family },
	{ RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, sizeof(uint8_t), set_ack_timeout },
	{ RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, 0, set_path },
};

int options_set(struct command *command)
{
	const struct rdma_ucm_set_option *in = command->in;

	for (const struct option *option = options; option < options + ARRAY_SIZE(options);
	     option++) {
		if (option->level != in->level || option->name != in->optname)
			continue;
		if (option->length && option->length != command->option_length)
			return refuse(command->id->rdmacm, -EINVAL,
				      "optlen is %zu, and option %u takes %zu.",
				      command->option_length, in->optname, option->length);
		return option->set(command);
	}
	return refuse(command->id->rdmacm, -ENOSYS, "Level %u has no option %u.", in->level,
		      in->optname);
}

/*
 * uroce-conform-driver TESTER-IP DEVICE|any GID-INDEX|any
 *
 * Prints its greeting and the device's address, then answers each line of its input with one.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/conform/driver/driver.h"
#include "tools/conform/script/parse.h"
#include "transport/wire/frame.h"

#define PORT 1

static command *const commands[VERB_COUNT] = {
	[VERB_QP] = make_qp,
	[VERB_MODIFY] = modify_qp,
	[VERB_REGION] = make_region,
	[VERB_DEREGISTER] = drop_region,
	[VERB_WINDOW] = bind_window,
	[VERB_STORE] = store_word,
	[VERB_RECV] = post_receive,
	[VERB_POST] = post_request,
	[VERB_COMPLETION] = poll_completion,
	[VERB_EVENT] = poll_event,
	[VERB_STATE] = query_state,
	[VERB_MEMORY] = inspect_memory,
};

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	for (struct ibv_device **each = list; each && *each && !context; each++)
		if (!strcmp(name, "any") || !strcmp(name, ibv_get_device_name(*each)))
			context = ibv_open_device(*each);
	if (list)
		ibv_free_device_list(list);
	return context;
}

/* The first RoCEv2 GID of the tester's family and scope, among those that `wanted` allows. */
static bool choose_gid(struct driver *driver, const struct in6_addr *tester, const char *wanted,
		       struct in6_addr *own)
{
	bool takes_any = !strcmp(wanted, "any");
	uint64_t only = 0;

	if (!takes_any && !parse_decimal(wanted, &only))
		return false;
	for (unsigned int index = 0; index <= UINT8_MAX; index++) {
		struct ibv_gid_entry entry;

		if ((!takes_any && index != only) ||
		    ibv_query_gid_ex(driver->context, PORT, index, &entry, 0) ||
		    entry.gid_type != IBV_GID_TYPE_ROCE_V2)
			continue;
		memcpy(own, &entry.gid, sizeof(*own));
		if (address_is_ipv4(own) != address_is_ipv4(tester) ||
		    IN6_IS_ADDR_LINKLOCAL(own) != IN6_IS_ADDR_LINKLOCAL(tester))
			continue;
		driver->path = (struct ibv_ah_attr){
			.grh = { .sgid_index = index, .hop_limit = DEFAULT_HOP_LIMIT },
			.is_global = 1,
			.port_num = PORT,
		};
		memcpy(&driver->path.grh.dgid, tester, sizeof(*tester));
		return true;
	}
	return false;
}

static void answer(struct driver *driver, char *line)
{
	struct step step, reply = { VERB_OK };
	struct mistake mistake;
	int error = -EPROTO;

	if (!message_parse(&step, line, &mistake) && commands[step.verb] &&
	    (driver->made.qp || step.verb == VERB_QP))
		error = commands[step.verb](driver, &step, &reply);
	if (error) {
		reply = (struct step){ VERB_ERROR };
		step_set(&reply, FIELD_ERRNO, abs(error));
	}
	puts(step_text(&reply).text);
}

static int give_up(const char *what, const char *which)
{
	fprintf(stderr, "uroce-conform-driver: %s: %s\n", what, which);
	return 2;
}

int main(int count, char **words)
{
	static _Alignas(BUFFER_LENGTH) uint8_t buffer[BUFFER_LENGTH];
	static struct driver driver = { .buffer = buffer };
	struct in6_addr tester, own;
	char line[MAX_LINE_LENGTH + 1];

	if (count != 4 || !address_parse(words[1], &tester))
		return give_up("usage", "TESTER-IP DEVICE|any GID-INDEX|any");
	driver.context = open_device(words[2]);
	if (!driver.context)
		return give_up("cannot open the RDMA device", words[2]);
	if (!choose_gid(&driver, &tester, words[3], &own))
		return give_up("no RoCEv2 GID of the tester's family at the index", words[3]);
	driver.pd = ibv_alloc_pd(driver.context);
	driver.foreign_pd = ibv_alloc_pd(driver.context);
	if (!driver.pd || !driver.foreign_pd ||
	    fcntl(driver.context->async_fd, F_SETFL, O_NONBLOCK))
		return give_up("cannot prepare the device", strerror(errno));

	setlinebuf(stdout);
	printf(DRIVER_GREETING "%s\n", address_text(&own).text);
	while (fgets(line, sizeof(line), stdin))
		answer(&driver, line);
	destroy_objects(&driver);
	ibv_dealloc_pd(driver.pd);
	ibv_dealloc_pd(driver.foreign_pd);
	ibv_close_device(driver.context);
	return 0;
}

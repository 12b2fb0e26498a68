#include "provider/verbs/inspect/orders.h"

#include <errno.h>
#include <string.h>

#include "provider/verbs/device.h"
#include "provider/verbs/inspect/describe.h"

static int start_trace(struct device *device, const char *path, bool json,
		       struct complaint *complaint)
{
	int error = trace_start(device, path, json);

	return error ? complain(complaint, error, "cannot append to %s: %s", path, strerror(-error))
		     : 0;
}

static int switch_trace(struct device *device, const struct order *order,
			struct complaint *complaint)
{
	const struct trace_target *own = &device->settings.trace;

	if (order->scope != TRACE_ALL) {
		trace_stop(device);
		return 0;
	}
	if (!order->path[0] && own->path[0])
		return start_trace(device, own->path, own->json, complaint);
	return start_trace(device, order->path[0] ? order->path : TRACE_TO_STDERR, order->json,
			   complaint);
}

static void obey(struct device *device, const struct order *order, const struct descriptors *asker)
{
	struct descriptors file = { 1, { inquiry_new_file() } };
	struct reply reply = { 0 };

	if (order->kind == ORDER_TRACE)
		reply.error = switch_trace(device, order, &reply.complaint);
	else if (file.fds[0] >= 0)
		describe_objects(device, order->json, file.fds[0]);
	if (!reply.error && file.fds[0] < 0)
		reply.error = file.fds[0];
	if (asker->count)
		message_send(asker->fds[0], &reply, sizeof(reply), reply.error ? NULL : &file);
	descriptors_close(&file);
}

bool orders_serve(struct device *device)
{
	for (;;) {
		struct descriptors asker;
		struct order order;
		ssize_t length = message_receive(device->session.fd, &order, sizeof(order), &asker);

		/* Without a descriptor to spare, the order is lost but the device is not. */
		if (length < 0 && length != -EMFILE)
			return length == -EAGAIN;
		if (length == sizeof(order))
			obey(device, &order, &asker);
		descriptors_close(&asker);
	}
}

int orders_start(struct device *device, struct complaint *complaint)
{
	const struct trace_target *own = &device->settings.trace;
	int error = own->path[0] ? start_trace(device, own->path, own->json, complaint) : 0;

	if (error)
		return error;
	error = agent_take_orders(&device->session, own->path[0]);
	if (error)
		return complain(complaint, error, "cannot talk to uroce-agent: %s",
				strerror(-error));
	orders_serve(device);
	return 0;
}

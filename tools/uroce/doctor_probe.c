/* Does what librdmacm would, on a channel of the agent's. */
#include "tools/uroce/doctor.h"

#include <poll.h>
#include <unistd.h>

#include "provider/agent/rdmacm/abi.h"
#include "provider/agent/rdmacm/endpoint.h"
#include "provider/ipc/agent_client.h"
#include "provider/ipc/cm_channel.h"
#include "provider/ipc/message.h"

/* 16 tries of 134 ms. */
#define PROBE_TIMEOUT_CODE 15
#define AGENT_PATIENCE_MS 30000

struct probe {
	int connection, token;
	struct cm_result result;
};

static int await(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, AGENT_PATIENCE_MS) == 1 ? 0 : -ETIMEDOUT;
}

static int call(struct probe *probe, uint32_t command, const void *in, uint16_t length)
{
	struct cm_call request = { .type = REQUEST_CM_CALL,
				   .command = command,
				   .in_length = length,
				   .out_length = CM_MAX_OUT,
				   .took_token = command == RDMA_USER_CM_CMD_GET_EVENT };
	int error;

	memcpy(request.in, in, length);
	error = message_send(probe->connection, &request, sizeof(request), NULL);
	if (!error)
		error = await(probe->connection);
	if (error)
		return error;
	if (recv(probe->connection, &probe->result, sizeof(probe->result), 0) <= 0)
		return -ECONNRESET;
	return probe->result.error;
}

/* Makes a call, and takes the event that it leads to. */
static int step(struct probe *probe, uint32_t command, const void *in, uint16_t length,
		struct rdma_ucm_event_resp *event)
{
	struct rdma_ucm_get_event get = { 0 };
	int error = call(probe, command, in, length);
	char token;

	if (!error)
		error = await(probe->token);
	if (!error && recv(probe->token, &token, sizeof(token), 0) <= 0)
		error = -ECONNRESET;
	if (!error)
		error = call(probe, RDMA_USER_CM_CMD_GET_EVENT, &get, sizeof(get));
	memcpy(event, probe->result.out, sizeof(*event));
	return error;
}

static void name_address(const struct patient *patient, const struct in6_addr *address, void *name)
{
	endpoint_to_socket(&(struct endpoint){ address_is_ipv4(address) ? AF_INET : AF_INET6, 0,
					       patient->settings->ifindex, *address },
			   name);
}

static int ask(struct probe *probe, const struct patient *patient, bool *has_answered)
{
	struct rdma_ucm_create_id create = { .uid = 1, .ps = RDMA_PS_TCP };
	/* No QP has this number, so the peer cannot take a live connection for a stale one. */
	struct rdma_ucm_connect connect = { .conn_param = { .valid = 1, .qp_num = 0 } };
	struct rdma_ucm_resolve_route route = { .timeout_ms = 2000 };
	struct rdma_ucm_resolve_ip resolve = { 0 };
	struct rdma_ucm_event_resp event;
	int error = call(probe, RDMA_USER_CM_CMD_CREATE_ID, &create, sizeof(create));

	if (error)
		return error;
	memcpy(&resolve.id, probe->result.out, sizeof(resolve.id));
	route.id = connect.id = resolve.id;
	name_address(patient, &patient->source, &resolve.src_addr);
	name_address(patient, &patient->peer, &resolve.dst_addr);
	error = step(probe, RDMA_USER_CM_CMD_RESOLVE_IP, &resolve, sizeof(resolve), &event);
	if (!error)
		error = (int)event.status;
	if (!error)
		error = step(probe, RDMA_USER_CM_CMD_RESOLVE_ROUTE, &route, sizeof(route), &event);
	if (!error)
		error = step(probe, RDMA_USER_CM_CMD_CONNECT, &connect, sizeof(connect), &event);
	*has_answered = !error && event.event != RDMA_CM_EVENT_UNREACHABLE;
	return error;
}

int probe_connection_manager(const struct patient *patient, bool *has_answered,
			     struct complaint *complaint)
{
	struct cm_open request = { .type = REQUEST_OPEN_CHANNEL,
				   .mtu = patient->settings->mtu,
				   .cm_timeout = PROBE_TIMEOUT_CODE };
	struct probe probe = { .connection = agent_connect(patient->settings, complaint) };
	struct reply reply = { 0 };
	struct descriptors token;
	int error;

	if (probe.connection < 0)
		return probe.connection;
	error = message_send(probe.connection, &request, sizeof(request), NULL);
	if (!error)
		error = message_await_reply(probe.connection, &reply, &token, 1);
	if (!error) {
		probe.token = token.fds[0];
		error = ask(&probe, patient, has_answered);
		close(probe.token);
	}
	close(probe.connection);
	return error ? complain(complaint, error, "rdma_cm says %s", strerror(-error)) : 0;
}

#include "transport/cm/connection.h"

#include <stdlib.h>

/* A peer's timeouts are believed up to here, which is over a minute. */
enum {
	MAX_TIMEOUT_CODE = 24,
	MRA_DOUBLINGS = 4
};

static struct list *bucket(struct list *buckets, const struct route *route, uint32_t number)
{
	uint32_t hash = (number ^ route->destination.s6_addr32[3] * 0x85ebca6bU) * 0x9e3779b1U;

	return &buckets[(hash >> 16) % CM_BUCKETS];
}

struct cm_connection *connection_create(struct cm *cm, const struct route *route,
					const struct cm_message *request, bool is_active)
{
	struct cm_connection *connection =
		cm->connections.count < CM_MAX_CONNECTIONS ? malloc(sizeof(*connection)) : NULL;

	if (!connection)
		return NULL;
	*connection = (struct cm_connection){
		.is_active = is_active, .route = *route, .request = *request, .cm = cm
	};
	list_init(&connection->by_remote_id);
	list_init(&connection->by_remote_qp);
	/* Whoever can guess a communication ID can end its connection. */
	cm->connections.cursor = (uint32_t)(cm_draw(cm) % cm->connections.id_count);
	if (!timers_add(&cm->timers, &connection->timer)) {
		if (!table_add(&cm->connections, &connection->entry))
			return connection;
		timers_remove(&cm->timers, &connection->timer);
	}
	free(connection);
	return NULL;
}

void connection_free(struct cm_connection *connection)
{
	list_remove(&connection->by_remote_id);
	list_remove(&connection->by_remote_qp);
	timers_remove(&connection->cm->timers, &connection->timer);
	table_remove(&connection->cm->connections, &connection->entry);
	free(connection);
}

void connection_learn_peer(struct cm_connection *connection, const struct cm_message *message)
{
	struct cm *cm = connection->cm;

	connection->remote_id = message->local_id;
	if (!connection->is_active)
		list_append(bucket(cm->by_remote_id, &connection->route, message->local_id),
			    &connection->by_remote_id);
	if (message->kind != CM_SIDR_REQ)
		list_append(bucket(cm->by_remote_qp, &connection->route, message->qpn),
			    &connection->by_remote_qp);
}

static bool is_with_sender(const struct cm_connection *connection, const struct arrival *arrival)
{
	return address_equal(&connection->route.destination, &arrival->back.destination);
}

struct cm_connection *connection_by_local_id(const struct arrival *arrival, uint32_t id)
{
	struct table_entry *entry = table_find(&arrival->cm->connections, id);
	struct cm_connection *connection =
		entry ? container_of(entry, struct cm_connection, entry) : NULL;

	return connection && is_with_sender(connection, arrival) ? connection : NULL;
}

struct cm_connection *connection_by_remote_id(const struct arrival *arrival)
{
	const struct cm_message *message = &arrival->message;
	struct list *head = bucket(arrival->cm->by_remote_id, &arrival->back, message->local_id);

	list_for_each(node, head) {
		struct cm_connection *connection =
			container_of(node, struct cm_connection, by_remote_id);

		if (connection->remote_id == message->local_id &&
		    is_with_sender(connection, arrival) &&
		    (connection->request.kind == CM_SIDR_REQ) == (message->kind == CM_SIDR_REQ))
			return connection;
	}
	return NULL;
}

struct cm_connection *connection_by_remote_qp(const struct arrival *arrival)
{
	uint32_t qpn = arrival->message.qpn;
	struct list *head = bucket(arrival->cm->by_remote_qp, &arrival->back, qpn);

	list_for_each(node, head) {
		struct cm_connection *connection =
			container_of(node, struct cm_connection, by_remote_qp);

		if (connection_remote_qpn(connection) == qpn && is_with_sender(connection, arrival))
			return connection;
	}
	return NULL;
}

void connection_set_state(struct cm_connection *connection, enum cm_state state)
{
	OBSERVE(connection->cm->config.observer, EVENT_STATE_CHANGED, .qpn = GSI_QPN,
		.wr_id = connection->entry.id, .fault = FAULT(NONE, connection->state, state));
	connection->state = state;
	timer_stop(&connection->timer);
	/* Once it is ending, the peer is free to use its QP again. */
	if (state == CM_IDLE || state > CM_ESTABLISHED)
		list_remove(&connection->by_remote_qp);
}

static void start_timer(struct cm_connection *connection, uint64_t delay)
{
	timer_set(&connection->cm->timers, &connection->timer, connection->cm->now + delay);
}

static uint8_t believable(uint8_t code)
{
	return (uint8_t)min_u64(code, MAX_TIMEOUT_CODE);
}

uint64_t connection_patience(const struct cm_connection *connection)
{
	const struct cm_message *request = &connection->request;

	return timeout_delay(believable(connection->is_active ? request->remote_timeout
							      : request->local_timeout));
}

/* There and back: the ACK timeout is two packet lifetimes and an ACK delay (IBA 12.7.34). */
uint64_t connection_packet_life(const struct cm_connection *connection)
{
	return timeout_delay(believable(connection->request.ack_timeout));
}

uint8_t connection_mra_code(const struct cm_connection *connection)
{
	const struct cm_message *request = &connection->request;

	return believable(MRA_DOUBLINGS + (connection->is_active ? request->local_timeout
								 : request->remote_timeout));
}

void connection_time_wait(struct cm_connection *connection)
{
	connection_set_state(connection, CM_TIME_WAIT);
	start_timer(connection, connection_packet_life(connection));
}

void connection_close(struct cm_connection *connection, uint64_t linger)
{
	connection_set_state(connection, CM_IDLE);
	start_timer(connection, linger);
}

void connection_tell(struct cm_connection *connection, enum cm_news news,
		     const struct cm_message *message)
{
	if (!connection->is_released)
		connection->cm->config.callbacks->news(connection, news, message);
}

struct cm_message connection_message(const struct cm_connection *connection, enum cm_kind kind)
{
	return (struct cm_message){ .kind = kind,
				    .transaction = connection->request.transaction,
				    .local_id = connection->entry.id,
				    .remote_id = connection->remote_id };
}

void cm_send(struct cm *cm, const struct route *route, const struct cm_message *message)
{
	struct network *network = cm->config.network;
	struct packet packet = { .opcode = opcode_find(SERVICE_UD, OPERATION_SEND, IS_ONLY),
				 .migrated = true,
				 .pkey = DEFAULT_PKEY,
				 .dest_qp = GSI_QPN,
				 .psn = cm->psn++ & PSN_MASK,
				 .qkey = GSI_QKEY,
				 .source_qp = GSI_QPN,
				 .payload_length = MAD_LENGTH };
	uint8_t *bytes = network->ops->claim(network, route, packet_length(&packet), TRAFFIC_ACK);

	if (!bytes)
		return;
	cm_message_encode(message, packet_encode(&packet, bytes));
	network->ops->commit(network);
	OBSERVE(cm->config.observer, EVENT_SENT, .qpn = GSI_QPN, .packet = &packet,
		.message = message);
}

void connection_send(struct cm_connection *connection, const struct cm_message *message)
{
	connection->last = *message;
	cm_send(connection->cm, &connection->route, message);
}

void connection_ask(struct cm_connection *connection, const struct cm_message *message)
{
	connection->interval = connection_patience(connection);
	connection->retries_left = connection->request.max_cm_retries;
	connection_send(connection, message);
	start_timer(connection, connection->interval);
}

/* A connection's life, and how its messages leave: shared by the CM's own files. */
#pragma once

#include "transport/cm/cm.h"

/* A message that has come. */
struct arrival {
	struct cm *cm;
	struct cm_message message;
	struct route back;
};

/* Returns NULL at the limit, or without memory. */
struct cm_connection *connection_create(struct cm *cm, const struct route *route,
					const struct cm_message *request, bool is_active);
void connection_free(struct cm_connection *connection);

/* Makes it findable by the peer's ID and, unless it is SIDR, by the peer's QP. */
void connection_learn_peer(struct cm_connection *connection, const struct cm_message *message);

struct cm_connection *connection_by_local_id(const struct arrival *arrival, uint32_t id);
struct cm_connection *connection_by_remote_id(const struct arrival *arrival);

/* A live connection to the QP that a new REQ or REP names. */
struct cm_connection *connection_by_remote_qp(const struct arrival *arrival);

void connection_set_state(struct cm_connection *connection, enum cm_state state);

/* Ends it, but keeps it to answer duplicates. */
void connection_time_wait(struct cm_connection *connection);
void connection_close(struct cm_connection *connection, uint64_t linger);

/* The last thing to do with a connection, since its user may release it. */
void connection_tell(struct cm_connection *connection, enum cm_news news,
		     const struct cm_message *message);

/* How long the peer is given for an answer; and how long a packet may be under way. */
uint64_t connection_patience(const struct cm_connection *connection);
uint64_t connection_packet_life(const struct cm_connection *connection);

/* What an MRA of ours asks for: 16 times the peer's patience, as Linux does. */
uint8_t connection_mra_code(const struct cm_connection *connection);

/* A message with this connection's IDs, in the REQ's transaction. */
struct cm_message connection_message(const struct cm_connection *connection, enum cm_kind kind);

/* Sends it and keeps it as `last`. connection_ask also repeats it until the state changes. */
void connection_send(struct cm_connection *connection, const struct cm_message *message);
void connection_ask(struct cm_connection *connection, const struct cm_message *message);

void cm_send(struct cm *cm, const struct route *route, const struct cm_message *message);

static inline uint32_t connection_remote_qpn(const struct cm_connection *connection)
{
	return connection->is_active ? connection->reply.qpn : connection->request.qpn;
}

static inline uint32_t connection_local_qpn(const struct cm_connection *connection)
{
	return connection->is_active ? connection->request.qpn : connection->reply.qpn;
}

/* A number that no peer can predict from those that it has seen. */
uint64_t cm_draw(struct cm *cm);

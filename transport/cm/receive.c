/* What each message from a peer does. A handler returns why it did not act, or CAUSE_NONE. */
#include "transport/cm/connection.h"

#include <errno.h>

static struct cm_message answer_to(const struct arrival *arrival, enum cm_kind kind)
{
	return (struct cm_message){ .kind = kind,
				    .transaction = arrival->message.transaction,
				    .local_id = arrival->message.remote_id,
				    .remote_id = arrival->message.local_id };
}

/* Says no without a connection. */
static void refuse(const struct arrival *arrival, uint16_t reason)
{
	const struct cm_message *request = &arrival->message;
	struct cm_message message = answer_to(arrival, CM_REJ);

	message.subject = request->kind == CM_REP ? CM_SUBJECT_REP : CM_SUBJECT_REQ;
	message.reason = reason;
	if (request->kind == CM_SIDR_REQ) {
		message.kind = CM_SIDR_REP;
		message.local_id = request->local_id;
		message.service_id = request->service_id;
		message.status = reason == CM_REJECT_INVALID_SERVICE_ID ? CM_SIDR_UNSUPPORTED
									: CM_SIDR_REJECTED;
	}
	cm_send(arrival->cm, &arrival->back, &message);
}

static struct cm_connection *find(const struct arrival *arrival)
{
	struct cm_connection *connection =
		connection_by_local_id(arrival, arrival->message.remote_id);

	/* Until the REP comes, we do not know the peer's ID. */
	return connection && connection->request.kind == CM_REQ &&
			       (connection->remote_id == arrival->message.local_id ||
				(connection->is_active && !connection->reply.kind))
		       ? connection
		       : NULL;
}

/* For a duplicate REQ, SIDR REQ or REP: its sender has missed our answer, or we have none yet. */
static enum cause answer_again(struct cm_connection *connection)
{
	enum cm_kind last = connection->last.kind;
	struct cm_message mra = connection_message(connection, CM_MRA);

	if (connection->state == CM_REQ_RECEIVED || connection->state == CM_REP_RECEIVED) {
		mra.subject = connection->is_active ? CM_SUBJECT_REP : CM_SUBJECT_REQ;
		mra.service_timeout = connection_mra_code(connection);
		connection->has_sent_mra = true;
		cm_send(connection->cm, &connection->route, &mra);
	} else if (connection->state == CM_REP_SENT || last == CM_REJ || last == CM_SIDR_REP ||
		   (connection->state == CM_ESTABLISHED && last == CM_RTU)) {
		cm_send(connection->cm, &connection->route, &connection->last);
	}
	return CAUSE_DUPLICATE;
}

/* The peer's QP is in a new connection, so it has forgotten the old one. */
static bool end_stale_connection(const struct arrival *arrival)
{
	struct cm_connection *stale = connection_by_remote_qp(arrival);

	if (!stale || stale->state != CM_ESTABLISHED)
		return false;
	cm_disconnect(stale);
	return true;
}

static int check_req(const struct arrival *arrival)
{
	const struct cm_message *request = &arrival->message;

	if (request->transport > CM_TRANSPORT_UC || request->extended_transport > 1)
		return CM_REJECT_INVALID_TRANSPORT;
	if (request->mtu < 1 || mtu_bytes(request->mtu) > MAX_PAYLOAD_LENGTH)
		return CM_REJECT_INVALID_MTU;
	if (!address_equal(&request->remote_gid, &arrival->back.source) ||
	    !address_equal(&request->local_gid, &arrival->back.destination))
		return CM_REJECT_INVALID_GID;
	return end_stale_connection(arrival) ? CM_REJECT_STALE_CONNECTION : CM_REQUEST_TAKEN;
}

static int offer(const struct arrival *arrival)
{
	const struct cm_message *request = &arrival->message;
	struct cm_connection *connection =
		connection_create(arrival->cm, &arrival->back, request, false);
	int verdict;

	if (!connection)
		return CM_REJECT_NO_RESOURCES;
	connection->route.traffic_class = request->traffic_class & ~ECN_BITS;
	connection_learn_peer(connection, request);
	connection_set_state(connection,
			     request->kind == CM_REQ ? CM_REQ_RECEIVED : CM_SIDR_RECEIVED);
	verdict = arrival->cm->config.callbacks->request(arrival->cm, connection);
	if (verdict != CM_REQUEST_TAKEN)
		connection_free(connection);
	return verdict;
}

static enum cause take_request(struct arrival *arrival)
{
	struct cm_connection *known = connection_by_remote_id(arrival);
	int verdict;

	if (known)
		return answer_again(known);
	verdict = arrival->message.kind == CM_REQ ? check_req(arrival) : CM_REQUEST_TAKEN;
	if (verdict == CM_REQUEST_TAKEN)
		verdict = offer(arrival);
	if (verdict == CM_REQUEST_IGNORED)
		return CAUSE_BACKLOG_FULL;
	if (verdict != CM_REQUEST_TAKEN)
		refuse(arrival, (uint16_t)verdict);
	return CAUSE_NONE;
}

static enum cause take_rep(struct arrival *arrival)
{
	struct cm_connection *connection = find(arrival);

	if (!connection || !connection->is_active ||
	    (connection->state != CM_REQ_SENT && !connection->reply.kind)) {
		refuse(arrival, connection && connection->last.kind == CM_REJ
					? connection->last.reason
					: CM_REJECT_INVALID_COMM_ID);
		return CAUSE_NO_SUCH_CONNECTION;
	}
	if (connection->state != CM_REQ_SENT)
		return answer_again(connection);
	if (connection->request.extended_transport)
		arrival->message.qpn = arrival->message.xrc_qpn;
	end_stale_connection(arrival);
	connection->reply = arrival->message;
	connection_learn_peer(connection, &connection->reply);
	connection_set_state(connection, CM_REP_RECEIVED);
	connection_tell(connection, CM_NEWS_REPLIED, &arrival->message);
	return CAUSE_NONE;
}

static enum cause take_mra(struct arrival *arrival)
{
	struct cm_connection *connection = find(arrival);
	enum cm_state waiting =
		arrival->message.subject == CM_SUBJECT_REQ ? CM_REQ_SENT : CM_REP_SENT;

	if (!connection)
		return CAUSE_NO_SUCH_CONNECTION;
	if (connection->state != waiting || connection->has_had_mra)
		return CAUSE_DUPLICATE;
	connection->has_had_mra = true;
	connection->interval += timeout_delay(arrival->message.service_timeout);
	timer_set(&arrival->cm->timers, &connection->timer,
		  arrival->cm->now + connection->interval);
	return CAUSE_NONE;
}

static enum cause take_rej(struct arrival *arrival)
{
	/* One who gives up before our REP does not know our ID. */
	struct cm_connection *connection =
		arrival->message.remote_id ? find(arrival) : connection_by_remote_id(arrival);
	enum cm_news news = CM_NEWS_REJECTED;

	if (!connection)
		return CAUSE_NO_SUCH_CONNECTION;
	if (connection->state == CM_IDLE || connection->state > CM_DREQ_SENT)
		return CAUSE_DUPLICATE;
	if (connection->state == CM_DREQ_SENT)
		news = CM_NEWS_DISCONNECTED;
	if (connection->state >= CM_ESTABLISHED)
		connection_time_wait(connection);
	else
		connection_close(connection, connection_packet_life(connection));
	connection_tell(connection, news, &arrival->message);
	return CAUSE_NONE;
}

static enum cause take_rtu(struct arrival *arrival)
{
	struct cm_connection *connection = find(arrival);

	if (!connection)
		return CAUSE_NO_SUCH_CONNECTION;
	if (connection->last.kind == CM_REJ)
		return answer_again(connection);
	if (connection->state != CM_REP_SENT)
		return CAUSE_DUPLICATE;
	connection_set_state(connection, CM_ESTABLISHED);
	connection_tell(connection, CM_NEWS_ESTABLISHED, &arrival->message);
	return CAUSE_NONE;
}

static enum cause take_dreq(struct arrival *arrival)
{
	struct cm_connection *connection = find(arrival);
	struct cm_message drep = answer_to(arrival, CM_DREP);
	enum cm_state state = connection ? connection->state : CM_IDLE;

	if (state == CM_IDLE || state == CM_TIME_WAIT) {
		cm_send(arrival->cm, &arrival->back, &drep);
		return connection ? CAUSE_DUPLICATE : CAUSE_NO_SUCH_CONNECTION;
	}
	if (arrival->message.qpn != connection_local_qpn(connection))
		return CAUSE_NO_SUCH_CONNECTION;
	if (state != CM_REP_SENT && state != CM_ESTABLISHED && state != CM_DREQ_SENT)
		return CAUSE_DUPLICATE;
	connection->last = drep;
	connection_set_state(connection, CM_DREQ_RECEIVED);
	/* The two have crossed: our user has asked for the end already. */
	if (state == CM_DREQ_SENT)
		cm_disconnect(connection);
	connection_tell(connection, CM_NEWS_DISCONNECTED, &arrival->message);
	return CAUSE_NONE;
}

static enum cause take_drep(struct arrival *arrival)
{
	struct cm_connection *connection = find(arrival);

	if (!connection)
		return CAUSE_NO_SUCH_CONNECTION;
	if (connection->state != CM_DREQ_SENT)
		return CAUSE_DUPLICATE;
	connection_time_wait(connection);
	connection_tell(connection, CM_NEWS_DISCONNECTED, &arrival->message);
	return CAUSE_NONE;
}

static enum cause take_sidr_rep(struct arrival *arrival)
{
	struct cm_connection *connection =
		connection_by_local_id(arrival, arrival->message.local_id);

	if (!connection)
		return CAUSE_NO_SUCH_CONNECTION;
	if (connection->state != CM_SIDR_SENT)
		return CAUSE_DUPLICATE;
	connection->reply = arrival->message;
	connection_close(connection, 0);
	connection_tell(connection, CM_NEWS_RESOLVED, &arrival->message);
	return CAUSE_NONE;
}

static enum cause (*const handlers[])(struct arrival *arrival) = {
	[CM_REQ] = take_request, [CM_MRA] = take_mra,	       [CM_REJ] = take_rej,
	[CM_REP] = take_rep,	 [CM_RTU] = take_rtu,	       [CM_DREQ] = take_dreq,
	[CM_DREP] = take_drep,	 [CM_SIDR_REQ] = take_request, [CM_SIDR_REP] = take_sidr_rep,
};

static struct fault decode(struct arrival *arrival, struct packet *packet,
			   const struct datagram *datagram)
{
	int error = packet_decode(packet, datagram->bytes, datagram->length);

	if (error != -ENODATA && packet->dest_qp != GSI_QPN)
		return FAULT(NO_SUCH_QP, packet->dest_qp, 0);
	if (error || packet->version)
		return FAULT(MALFORMED, datagram->length, 0);
	if (opcode_service(packet->opcode) != SERVICE_UD)
		return FAULT(WRONG_SERVICE, opcode_service(packet->opcode), SERVICE_UD);
	if (packet->qkey != GSI_QKEY)
		return FAULT(BAD_QKEY, packet->qkey, GSI_QKEY);
	if (cm_message_decode(&arrival->message, packet->payload, packet->payload_length))
		return FAULT(UNKNOWN_MAD, packet->payload_length, MAD_LENGTH);
	return FAULT(NONE, 0, 0);
}

void cm_receive(struct cm *cm, const struct datagram *datagram, uint64_t now)
{
	struct arrival arrival = { .cm = cm,
				   .back = { .source = datagram->envelope.destination,
					     .destination = datagram->envelope.source,
					     .dest_qp = GSI_QPN } };
	struct packet packet;
	struct fault fault = decode(&arrival, &packet, datagram);

	cm->now = now;
	if (!fault.cause) {
		OBSERVE(cm->config.observer, EVENT_RECEIVED, .qpn = GSI_QPN, .packet = &packet,
			.envelope = &datagram->envelope, .message = &arrival.message);
		fault.cause = handlers[arrival.message.kind](&arrival);
	}
	if (fault.cause)
		OBSERVE(cm->config.observer, EVENT_DROPPED, .qpn = GSI_QPN, .fault = fault,
			.packet = datagram->length < BTH_LENGTH ? NULL : &packet,
			.message = arrival.message.kind ? &arrival.message : NULL);
}

/* What the connection manager's messages must be like. */
#include "pcap/check/state.h"

#include <inttypes.h>

#define CM_CLASS 0x07

static bool check_format(struct checker *checker)
{
	const struct rdma_frame *frame = checker->frame;
	const struct packet *packet = &frame->packet;
	const struct cm_message *message = &frame->cm;

	/* Other management classes use QP1 too. */
	if (!rdma_frame_is_whole(frame) || packet->payload_length < 2 ||
	    packet->payload[1] != CM_CLASS)
		return false;
	if (packet->payload_length != MAD_LENGTH)
		violation(checker, RULE_CM_FORMAT, say("a MAD of %d bytes", MAD_LENGTH),
			  say("%u", packet->payload_length));
	else if (packet->qkey != GSI_QKEY)
		violation(checker, RULE_CM_FORMAT, say("Q_Key 0x%08x", GSI_QKEY),
			  say("0x%08x", packet->qkey));
	else if (frame->is_cm && message->kind == CM_REQ && (message->mtu < 1 || message->mtu > 5))
		violation(checker, RULE_CM_FORMAT, say("a path MTU code from 1 to 5"),
			  say("%u", message->mtu));
	else
		return frame->is_cm;
	return false;
}

static bool has_seen(const struct exchange *exchange, enum cm_kind kind)
{
	return exchange->seen & BIT(kind - CM_REQ);
}

static void check_transaction(struct checker *checker, uint64_t expected)
{
	const struct cm_message *message = &checker->frame->cm;

	if (message->transaction != expected)
		violation(checker, RULE_CM_TRANSACTION, say("0x%016" PRIx64, expected),
			  say("0x%016" PRIx64 " in a %s", message->transaction,
			      cm_kind_name(message->kind)));
}

static void check_established(struct checker *checker, const struct exchange *exchange,
			      bool from_client)
{
	const struct cm_message *message = &checker->frame->cm;
	uint32_t server_id = from_client ? message->remote_id : message->local_id;
	uint32_t qpn = from_client ? exchange->server_qpn : exchange->client_qpn;

	if (server_id != exchange->server_id)
		violation(checker, RULE_CM_IDENTITY,
			  say("the REP's ID, 0x%08x", exchange->server_id),
			  say("0x%08x in a %s", server_id, cm_kind_name(message->kind)));
	else if (message->kind == CM_DREQ && message->qpn != qpn)
		violation(checker, RULE_CM_IDENTITY, say("the receiver's QP, 0x%06x", qpn),
			  say("0x%06x in a DREQ", message->qpn));
}

static void check_in_exchange(struct checker *checker, const struct exchange *exchange)
{
	const struct cm_message *message = &checker->frame->cm;
	bool from_client = exchange_is_from_client(exchange, checker->frame);
	enum cm_kind kind = message->kind;
	bool refuses_req = kind == CM_REJ && !from_client && message->subject == CM_SUBJECT_REQ;

	if (kind == CM_DREQ ? exchange->has_dreq[from_client]
			    : (kind == CM_REP ||
			       (kind == CM_REQ && message->transaction == exchange->transaction)) &&
				      has_seen(exchange, kind))
		remark(checker, RULE_CM_RETRY,
		       say("%s of ID 0x%08x", cm_kind_name(kind), message->local_id));
	if (kind == CM_REP || kind == CM_RTU || refuses_req)
		check_transaction(checker, exchange->transaction);
	if (kind == CM_DREP && exchange->has_dreq[!from_client])
		check_transaction(checker, exchange->dreq_transactions[!from_client]);
	if (kind == CM_REP && message->initiator_depth > exchange->responder_resources)
		violation(checker, RULE_CM_RESOURCES,
			  say("an initiator depth of at most %u", exchange->responder_resources),
			  say("%u", message->initiator_depth));
	if (kind >= CM_RTU && has_seen(exchange, CM_REP))
		check_established(checker, exchange, from_client);
}

void check_cm(struct checker *checker)
{
	const struct cm_message *message = &checker->frame->cm;
	const struct exchange *exchange;

	if (!check_format(checker))
		return;
	if (message->kind == CM_REJ)
		remark(checker, RULE_CM_REJECT,
		       say("reason %u, %s", message->reason,
			   cm_reject_reason_text(message->reason)));
	exchange = flows_find_exchange(&checker->flows, checker->frame);
	if (exchange)
		check_in_exchange(checker, exchange);
	flows_add_cm(&checker->flows, checker->frame);
}

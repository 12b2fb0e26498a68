#include "provider/agent/rdmacm/early.h"

#include <stdlib.h>

#include "provider/agent/rdmacm/incoming.h"
#include "transport/wire/packet.h"

#define GRACE (100 * MILLISECOND)
#define MAX_WAITING 256

struct early_request {
	struct list node;
	uint64_t deadline;
	struct cm_message message;
	struct datagram datagram;
	uint8_t bytes[];
};

static bool decode_request(struct cm_message *message, const struct datagram *datagram)
{
	struct packet packet;

	return !packet_decode(&packet, datagram->bytes, datagram->length) &&
	       !cm_message_decode(message, packet.payload, packet.payload_length) &&
	       (message->kind == CM_REQ || message->kind == CM_SIDR_REQ);
}

/* The rejection must come before the peer tries again. A SIDR REQ does not say when that is. */
static uint64_t grace_for(const struct cm_message *request)
{
	if (request->kind != CM_REQ)
		return GRACE;
	return min_u64(GRACE, timeout_delay(request->remote_timeout) / 2);
}

bool early_hold(struct early_requests *early, struct cm *cm, const struct datagram *datagram,
		uint64_t now)
{
	struct early_request *request;
	struct cm_message message;

	if (early->count == MAX_WAITING || !decode_request(&message, datagram) ||
	    incoming_listener(cm, &message, &datagram->envelope.source))
		return false;
	request = malloc(sizeof(*request) + datagram->length + ICRC_LENGTH);
	if (!request)
		return false;
	request->deadline = now + grace_for(&message);
	request->message = message;
	request->datagram = *datagram;
	request->datagram.bytes =
		memcpy(request->bytes, datagram->bytes, datagram->length + ICRC_LENGTH);
	list_append(&early->waiting, &request->node);
	early->count++;
	return true;
}

uint64_t early_release(struct early_requests *early, struct cm *cm, early_deliver_fn *deliver,
		       uint64_t now)
{
	uint64_t next_due = NEVER;

	list_for_each_safe(node, &early->waiting) {
		struct early_request *request = container_of(node, struct early_request, node);
		const struct in6_addr *peer = &request->datagram.envelope.source;

		if (now < request->deadline && !incoming_listener(cm, &request->message, peer)) {
			next_due = min_u64(next_due, request->deadline);
			continue;
		}
		list_remove(node);
		early->count--;
		deliver(cm, &request->datagram);
		free(request);
	}
	return next_due;
}

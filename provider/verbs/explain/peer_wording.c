/* What can be learnt of the other end, when a request was refused or got no answer. */
#include "provider/verbs/explain/notes.h"

#include <inttypes.h>

#include "transport/engine/requester.h"

#define UNSENT (cause_bit(CAUSE_UNREACHABLE) | cause_bit(CAUSE_TOO_BIG_FOR_PATH))
#define IGNORED \
	(cause_bit(CAUSE_NO_SUCH_QP) | cause_bit(CAUSE_WRONG_SERVICE) | \
	 cause_bit(CAUSE_QP_NOT_READY) | cause_bit(CAUSE_WRONG_SOURCE) | \
	 cause_bit(CAUSE_WRONG_DESTINATION) | cause_bit(CAUSE_NO_SUCH_QUEUE))

/* Notes older than the last two tries are about something else. */
static uint64_t lately(const struct device *device, const struct qp *qp)
{
	uint64_t span = min_u64(requester_timeout(qp), 10 * SECOND) * 2 + SECOND;

	return device->neighbours.now - min_u64(span, device->neighbours.now);
}

static void add_our_side(struct line *line, const struct qp *qp, enum cause cause)
{
	if (cause == CAUSE_BAD_PAYLOAD_LENGTH)
		line_add(line, " Our path_mtu is %u.", qp->mtu);
	else if (cause == CAUSE_TOO_MANY_READS)
		line_add(line, " Our max_rd_atomic is %u.", qp->attr.max_rd_atomic);
	else if (cause == CAUSE_PSN_AHEAD)
		line_add(line, " Our sq_psn was 0x%06x.", qp->attr.sq_psn & PSN_MASK);
}

enum cause word_peers_reason(struct line *line, struct device *device, const struct qp *qp,
			     uint64_t causes)
{
	const struct board_slot *peer = neighbours_board(&device->neighbours, &qp->route);
	struct board_note note;

	if (!peer || !notes_find(peer, &qp->route.source, qp->route.dest_qp, causes,
				 lately(device, qp), &note))
		return CAUSE_NONE;
	line_add(line, " The peer (pid %d, QP 0x%06x at %s) says:%s", note.pid, qp->route.dest_qp,
		 address_text(&qp->route.destination).text, note.text);
	add_our_side(line, qp, note.cause);
	return note.cause;
}

static enum cause word_lost_acks(struct line *line, struct device *device, const struct qp *qp,
				 const struct board_slot *peer)
{
	uint64_t since = lately(device, qp);
	struct board_note note;

	if (!notes_find(peer, &qp->route.source, qp->route.dest_qp, cause_bit(CAUSE_DUPLICATE),
			since, &note))
		return CAUSE_NONE;
	line_add(line, " The peer (pid %d) got the request and its retries, but its ACKs are lost.",
		 note.pid);
	if (notes_find(peer, &qp->route.destination, qp_number(qp), UNSENT, since, &note))
		line_add(line, " It says:%s", note.text);
	else
		line_add(line, " Check that its dest_qp_num is 0x%06x, and any --fault rule.",
			 qp_number(qp));
	return CAUSE_DUPLICATE;
}

static enum cause word_local_silence(struct line *line, struct device *device, const struct qp *qp,
				     const struct board_slot *peer)
{
	enum cause cause;

	if (!atomic_load(&peer->pid) || !slot_of_qp(qp->route.dest_qp)) {
		line_add(line,
			 " The peer is gone: no process at %s has QP 0x%06x. It has exited, or "
			 "there is no such QP: check dest_qp_num.",
			 address_text(&qp->route.destination).text, qp->route.dest_qp);
		return CAUSE_NO_SUCH_QP;
	}
	cause = word_peers_reason(line, device, qp, IGNORED);
	if (!cause)
		cause = word_lost_acks(line, device, qp, peer);
	if (!cause)
		cause = word_peers_reason(line, device, qp, cause_bit(CAUSE_PSN_AHEAD));
	if (!cause)
		line_add(line,
			 " The peer (pid %d) is alive, and has not refused them: they are lost on "
			 "the way. Check any --fault rule or firewall.",
			 atomic_load(&peer->pid));
	return cause;
}

static enum cause word_remote_silence(struct line *line, const struct device *device,
				      const struct qp *qp)
{
	const struct requester *requester = &qp->requester;
	/* A request that has failed has just left the queue; one that only waits has not. */
	bool has_left = qp->sq.completed == qp->sq.posted ||
			requester->unacked_psn < send_queue_oldest(&qp->sq)->first_psn;
	const struct work_request *request = send_queue_at(&qp->sq, qp->sq.completed - has_left);
	bool has_answered = requester->unacked_psn != (qp->attr.sq_psn & PSN_MASK);

	if (address_is_loopback(&qp->route.destination)) {
		line_add(line,
			 " The peer is gone: no uroce of yours runs at %s, port %u. It has exited, "
			 "or dgid or --port is wrong.",
			 address_text(&qp->route.destination).text, device->settings.port);
		return CAUSE_NO_SUCH_QP;
	}
	if (has_answered)
		line_add(line, " It answered before, so it has gone, its QP has failed, or the "
			       "path has broken.");
	else
		line_add(line,
			 " It has never answered: check that it has this QP, in RTR, with dgid %s "
			 "and dest_qp_num 0x%06x.",
			 address_text(&qp->route.source).text, qp_number(qp));
	if (IN6_IS_ADDR_LINKLOCAL(&qp->route.destination))
		line_add(line,
			 " A link-local GID reaches only neighbours on %s; choose the GID of a "
			 "routable address.",
			 device->settings.netdev);
	if (min_u64(request->length, qp->mtu) > 1024)
		line_add(line,
			 " If small messages work, its packets of %u bytes are too big for the "
			 "path.",
			 (uint32_t)min_u64(request->length, qp->mtu));
	line_add(line, " Try `uroce doctor %s`.", address_text(&qp->route.destination).text);
	return CAUSE_NONE;
}

enum cause word_silence(struct line *line, struct device *device, const struct qp *qp)
{
	const struct board_slot *peer = neighbours_board(&device->neighbours, &qp->route);
	uint64_t since = lately(device, qp);
	struct board_note note;

	line_add(line, " QP 0x%06x at %s does not answer PSN 0x%06x.", qp->route.dest_qp,
		 address_text(&qp->route.destination).text,
		 (unsigned int)qp->requester.unacked_psn & PSN_MASK);
	if (notes_find(device->slot, &qp->route.source, qp->route.dest_qp, UNSENT, since, &note)) {
		line_add(line, "%s", note.text);
		return note.cause;
	}
	if (peer)
		return word_local_silence(line, device, qp, peer);
	/* What a peer elsewhere sent, and we had to drop, is the best evidence that there is. */
	if (notes_find(device->slot, &qp->route.destination, qp_number(qp),
		       cause_bit(CAUSE_STRAY_NAK) | IGNORED, 0, &note)) {
		line_add(line, " Our QP dropped what came from there:%s", note.text);
		return note.cause;
	}
	return word_remote_silence(line, device, qp);
}

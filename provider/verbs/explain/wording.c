#include "provider/verbs/explain/wording.h"

#include <inttypes.h>

#include "provider/verbs/names.h"

typedef void worder(struct line *line, const struct scene *scene, const struct fault *fault);

void word_duration(struct line *line, uint64_t nanoseconds)
{
	if (nanoseconds >= SECOND)
		line_add(line, "%.1f s", (double)nanoseconds / SECOND);
	else
		line_add(line, "%.3g ms", (double)nanoseconds / MILLISECOND);
}

static void add_gids(struct line *line, const struct scene *scene)
{
	const struct in6_addr *gids = scene->device->engine.config.gids;

	for (int i = 0; i < MAX_GIDS; i++)
		if (!IN6_IS_ADDR_UNSPECIFIED(&gids[i]) &&
		    (!i || !address_equal(&gids[i], &gids[i - 1])))
			line_add(line, " GID %d is %s.", i, address_text(&gids[i]).text);
}

static void no_such_qp(struct line *line, const struct scene *scene, const struct fault *fault)
{
	const struct table *qps = &scene->device->engine.qps;
	const struct death *death =
		explainer_find_death(scene->device, (uint32_t)fault->seen, false);

	line_add(line, " There is no QP 0x%06" PRIx64, fault->seen);
	if (death) {
		line_add(line, ": it was destroyed ");
		word_duration(line, scene->device->neighbours.now - death->time);
		line_add(line, " ago");
	}
	line_add(line, ".");
	/* The newest is the likeliest to have taken its place. */
	for (uint32_t back = 1; scene->envelope && back <= min_u64(qps->size, 256); back++) {
		const struct qp *qp = qp_find(&scene->device->engine,
					      qps->first_id + (qps->cursor + qps->id_count - back) %
								      qps->id_count);

		if (qp && qp->lane &&
		    address_equal(&qp->route.destination, &scene->envelope->source)) {
			line_add(line, " QP 0x%06x there is connected to QP 0x%06x at %s.",
				 qp_number(qp), qp->route.dest_qp,
				 address_text(&qp->route.destination).text);
			break;
		}
	}
	line_add(line, " Exchange the QP numbers anew for every new QP.");
}

static void not_ready(struct line *line, const struct scene *scene, const struct fault *fault)
{
	line_add(line, " It is in %s, and drops what comes. %s", state_name(fault->seen),
		 fault->seen == IBV_QPS_ERR ? "It failed or was disconnected before this."
					    : "Bring it to RTR before its peer sends.");
}

static void wrong_address(struct line *line, const struct scene *scene, const struct fault *fault)
{
	if (!scene->envelope || !scene->qp)
		return;
	line_add(line,
		 " It expects packets from %s to its GID %u, %s, but these came from %s to %s. "
		 "Each side's dgid must be the GID at the other's sgid_index.",
		 address_text(&scene->qp->route.destination).text,
		 scene->qp->attr.ah_attr.grh.sgid_index,
		 address_text(&scene->qp->route.source).text,
		 address_text(&scene->envelope->source).text,
		 address_text(&scene->envelope->destination).text);
}

static void unreachable(struct line *line, const struct scene *scene, const struct fault *fault)
{
	const struct envelope *envelope = scene->envelope;
	const struct in6_addr *gids = scene->device->engine.config.gids;

	if (!envelope)
		return;
	line_add(line, " Packets from %s cannot go to %s: ", address_text(&envelope->source).text,
		 address_text(&envelope->destination).text);
	if (IN6_IS_ADDR_UNSPECIFIED(&envelope->destination)) {
		line_add(line, "dgid is all zeros. Fill in the peer's GID.");
		return;
	}
	if (address_is_ipv4(&envelope->source) == address_is_ipv4(&envelope->destination)) {
		line_add(line, "%s. %s",
			 address_is_loopback(&envelope->source) ? "the device is on loopback"
								: strerror((int)fault->seen),
			 address_is_loopback(&envelope->source)
				 ? "Give it a real address with --netdev or --addr."
				 : "Check dgid, and `uroce doctor PEER`.");
		return;
	}
	line_add(line, "one is IPv4 and the other IPv6.");
	for (int i = 0; i < MAX_GIDS; i++)
		if (!IN6_IS_ADDR_UNSPECIFIED(&gids[i]) &&
		    address_is_ipv4(&gids[i]) == address_is_ipv4(&envelope->destination)) {
			line_add(line, " GID %d, %s, would match.", i, address_text(&gids[i]).text);
			return;
		}
	line_add(line, " Both sides must choose GIDs of one kind.");
}

static void too_big(struct line *line, const struct scene *scene, const struct fault *fault)
{
	line_add(line, " Packets of %u bytes are too big for the path.",
		 scene->packet ? scene->packet->payload_length : 0);
	if (scene->packet && scene->packet->payload_length > scene->device->settings.mtu)
		line_add(line, " The port's active_mtu is %u: set path_mtu no higher.",
			 scene->device->settings.mtu);
	else
		line_add(line,
			 " A link on the way has a smaller MTU than %s: lower path_mtu, or --mtu.",
			 scene->device->settings.netdev);
}

static void wrong_psn(struct line *line, const struct scene *scene, const struct fault *fault)
{
	bool is_first = scene->qp && !scene->qp->responder.has_executed;

	line_add(line, " It expects PSN 0x%06" PRIx64 "%s, and got 0x%06" PRIx64 ".", fault->wanted,
		 is_first ? ", its rq_psn" : "", fault->seen);
	if (is_first && fault->cause == CAUSE_DUPLICATE)
		line_add(line, " That counts as a duplicate, so it is acknowledged and nothing is "
			       "delivered.");
	if (is_first)
		line_add(line, " Each side's sq_psn must be the other's rq_psn.");
}

static void payload_length(struct line *line, const struct scene *scene, const struct fault *fault)
{
	line_add(line,
		 " It has path_mtu %" PRIu64 ", and got %" PRIu64
		 " bytes in %s. Both sides must have the same path_mtu.",
		 fault->wanted, fault->seen,
		 scene->packet ? opcode_table[scene->packet->opcode].name : "a packet");
}

static void receive_too_small(struct line *line, const struct scene *scene,
			      const struct fault *fault)
{
	bool is_datagram = scene->qp && scene->qp->service == SERVICE_UD;
	bool goes_on = scene->packet && !packet_has(scene->packet, IS_LAST);

	if (is_datagram)
		line_add(line,
			 " The next receive, wr_id %" PRIu64 ", holds %" PRIu64
			 " bytes and needs %" PRIu64 ": %d of GRH and %" PRIu64 " of payload.",
			 receive_queue_next(qp_receives((struct qp *)scene->qp))->wr_id,
			 fault->wanted, fault->seen, GRH_LENGTH, fault->seen - GRH_LENGTH);
	else
		line_add(line,
			 " The receive holds %" PRIu64 " bytes, and the message has %s%" PRIu64 ".",
			 fault->wanted, goes_on || !scene->packet ? "at least " : "", fault->seen);
	line_add(line, " Post larger receives.");
}

static void send_queue_full(struct line *line, const struct send_queue *queue, uint64_t size)
{
	uint32_t unsignalled = queue->completed - queue->reported;
	uint32_t running = queue->posted - queue->completed;
	uint64_t unpolled = size - queue->room - unsignalled - running;
	bool will_signal = false;

	for (uint32_t number = queue->completed; number != queue->posted; number++)
		will_signal |= send_queue_at(queue, number)->flags & IBV_SEND_SIGNALED;
	line_add(line,
		 " The send queue is full, %" PRIu64 " of %" PRIu64 ": %u under way, %" PRIu64
		 " done but not polled, %u done but unsignalled.",
		 size - queue->room, size, running, unpolled, unsignalled);
	if (!unpolled && !will_signal)
		line_add(line,
			 " None was signalled, so no slot can ever be freed. Set IBV_SEND_SIGNALED "
			 "at least once in %" PRIu64 " requests, and poll it.",
			 size);
	else
		line_add(line, " A slot is freed by polling a completion at or after it.");
}

static void queue_full(struct line *line, const struct scene *scene, const struct fault *fault)
{
	if (scene->qp && !fault->field)
		send_queue_full(line, &scene->qp->sq, fault->wanted);
	else
		line_add(line,
			 " The receive queue is full, at %" PRIu64 ": %" PRIu64
			 " wait for a message, and the rest for their completions to be polled.",
			 fault->wanted, fault->seen);
}

static void no_grh(struct line *line, const struct scene *scene, const struct fault *fault)
{
	line_add(line, " RoCE needs a GRH, but is_global is 0. Set it, grh.dgid and "
		       "grh.sgid_index; the pingpongs take -g 0.");
	add_gids(line, scene);
}

static void empty_gid(struct line *line, const struct scene *scene, const struct fault *fault)
{
	line_add(line, " sgid_index %" PRIu64 " is empty.", fault->seen);
	add_gids(line, scene);
}

static void bad_value(struct line *line, const struct scene *scene, const struct fault *fault)
{
	const char *field = fault->field ? fault->field : "A value";

	if (fault->seen > fault->wanted && fault->wanted)
		line_add(line, " %s is %" PRId64 ", and can be at most %" PRIu64 ".", field,
			 (int64_t)fault->seen, fault->wanted);
	else
		line_add(line, " %s cannot be %" PRId64 ".", field, (int64_t)fault->seen);
}

static void unsupported(struct line *line, const struct scene *scene, const struct fault *fault)
{
	line_add(line, " The device does not support %s 0x%" PRIx64 ".",
		 fault->field ? fault->field : "the value", fault->seen);
}

/*
 * A template names a value and its form: {s} is `seen` and {w} is `wanted`, then nothing for
 * decimal, x for hex, S a state, T a QP type, V a service, O a request's opcode, M an attribute
 * mask, A access flags.
 */
static const struct {
	const char *template;
	worder *function;
} wordings[CAUSE_COUNT] = {
	[CAUSE_NO_SUCH_QP] = { .function = no_such_qp },
	[CAUSE_WRONG_SERVICE] = { "It is of type {wV}, and the packet is {sV}. Both QPs must be of "
				  "one type." },
	[CAUSE_QP_NOT_READY] = { .function = not_ready },
	[CAUSE_WRONG_SOURCE] = { .function = wrong_address },
	[CAUSE_WRONG_DESTINATION] = { .function = wrong_address },
	[CAUSE_BAD_QKEY] = { "Its Q_Key is {wx}, and the datagram has {sx}. Set remote_qkey to the "
			     "receiver's qkey." },
	[CAUSE_PSN_AHEAD] = { .function = wrong_psn },
	[CAUSE_DUPLICATE] = { .function = wrong_psn },
	[CAUSE_STRAY_NAK] = { "The peer expects PSN {sx}, and our oldest is {wx}. Each side's "
			      "sq_psn must be the other's rq_psn." },
	[CAUSE_UNREACHABLE] = { .function = unreachable },
	[CAUSE_TOO_BIG_FOR_PATH] = { .function = too_big },
	[CAUSE_NO_RECEIVE] = { "It has no receive: {w} posted, {s} used. Post receives before the "
			       "other side sends." },
	[CAUSE_RECEIVE_TOO_SMALL] = { .function = receive_too_small },
	[CAUSE_BAD_PAYLOAD_LENGTH] = { .function = payload_length },
	[CAUSE_BAD_DMA_LENGTH] = { "The WRITE announced {w} bytes, and its packets came to {s}." },
	[CAUSE_MESSAGE_TOO_LONG] = { "The message has {s} bytes, and the limit is {w}; for UD that "
				     "is the port's MTU." },
	[CAUSE_QP_ACCESS] = { "Its qp_access_flags are {sA}. Add {wA} there, as well as on the "
			      "MR." },
	[CAUSE_TOO_MANY_READS] = { "{s} READs or atomics were in flight, and its "
				   "max_dest_rd_atomic is {w}. That must be at least the "
				   "requester's max_rd_atomic." },
	[CAUSE_MISALIGNED_ATOMIC] = { "An atomic's address must be a multiple of 8, and {sx} is "
				      "not." },
	[CAUSE_ATOMIC_LENGTH] = { "An atomic's buffer must be {w} bytes, not {s}." },
	[CAUSE_WRONG_OPERATION] = { "A {wV} QP cannot do this." },
	[CAUSE_BAD_KEY] = { .function = word_memory_fault },
	[CAUSE_WRONG_PD] = { .function = word_memory_fault },
	[CAUSE_NO_RIGHT] = { .function = word_memory_fault },
	[CAUSE_OUT_OF_BOUNDS] = { .function = word_memory_fault },
	[CAUSE_UNMAPPED] = { .function = word_memory_fault },
	[CAUSE_NO_SUCH_SRQ] = { "Its XRC domain has no SRQ {sx} in that process." },
	[CAUSE_BAD_RESPONSE] = { "The response has {s} bytes where {w} are due, or is of the wrong "
				 "kind. Both sides must have the same path_mtu." },
	[CAUSE_DEVICE_FAILED] = { "The device has failed, or was opened before a fork. Open it "
				  "again." },
	[CAUSE_WRONG_STATE] = { "The QP is in {sS}, and this needs {wS}." },
	[CAUSE_QUEUE_FULL] = { .function = queue_full },
	[CAUSE_TOO_MANY_SGES] = { "It has {s} SGEs, and the queue was created for {w}. Raise "
				  "max_send_sge or max_recv_sge." },
	[CAUSE_INLINE_TOO_LONG] = { "It has {s} inline bytes, and the QP was created with "
				    "max_inline_data {w}." },
	[CAUSE_INLINE_NOT_SENT] = { "{sO} cannot be inline: it sends no data. Clear "
				    "IBV_SEND_INLINE." },
	[CAUSE_BAD_TRANSITION] = { "A QP cannot go from {sS} to {wS}. The way is RESET, INIT, RTR, "
				   "RTS." },
	[CAUSE_MISSING_ATTRIBUTE] = { "The move to {wS} also needs {sM} in the mask." },
	[CAUSE_EXTRA_ATTRIBUTE] = { "For this type of QP, the move to {wS} does not take {sM}. "
				    "Leave it out of the mask." },
	[CAUSE_BAD_VALUE] = { .function = bad_value },
	[CAUSE_NO_GRH] = { .function = no_grh },
	[CAUSE_EMPTY_GID] = { .function = empty_gid },
	[CAUSE_WRITE_WITHOUT_LOCAL_WRITE] = { "The access flags are {sA}. Remote write and atomic "
					      "rights also need IBV_ACCESS_LOCAL_WRITE." },
	[CAUSE_BELOW_CONTENTS] = { "The queue holds {w}, which is more than its new size, {s}." },
	[CAUSE_NO_SUCH_QUEUE] = { "This {sT} QP has no such queue of its own. With an SRQ, use "
				  "ibv_post_srq_recv." },
	[CAUSE_IN_USE] = { "It is still in use, by {s} QPs, MRs or other objects. Destroy or "
			   "detach those first." },
	[CAUSE_LIMIT_REACHED] = { "The process has {s}, and the device's limit is {w}." },
	[CAUSE_UNSUPPORTED] = { .function = unsupported },
};

static void add_value(struct line *line, uint64_t value, char form)
{
	static const char *(*const namers['Z'])(uint64_t) = { ['S'] = state_name,
							      ['T'] = qp_type_name,
							      ['V'] = service_name,
							      ['O'] = wr_opcode_name };

	if (form == 'M')
		line_add_attr_mask(line, value);
	else if (form == 'A')
		line_add_access(line, value);
	else if (form < 'Z')
		line_add(line, "%s", namers[(int)form](value));
	else
		line_add(line, form == 'x' ? "0x%" PRIx64 : "%" PRIu64, value);
}

static void fill_in(struct line *line, const char *template, const struct fault *fault)
{
	line_add(line, " ");
	while (*template) {
		int plain = (int)strcspn(template, "{");

		line_add(line, "%.*s", plain, template);
		template += plain;
		if (!*template)
			break;
		add_value(line, template[1] == 's' ? fault->seen : fault->wanted, template[2]);
		template = strchr(template, '}') + 1;
	}
}

void word_fault(struct line *line, const struct scene *scene, const struct fault *fault)
{
	const char *text = cause_text(fault->cause);

	if (wordings[fault->cause].function) {
		wordings[fault->cause].function(line, scene, fault);
	} else if (wordings[fault->cause].template) {
		fill_in(line, wordings[fault->cause].template, fault);
	} else {
		line_add(line, " %c%s", *text >= 'a' ? *text - 'a' + 'A' : *text, text + 1);
		if (fault->key)
			line_add(line, " (key 0x%x)", fault->key);
		line_add(line, ".");
	}
}

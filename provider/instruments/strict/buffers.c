/*
 * Send buffers that change too soon. A watch holds what a buffer was at the post, and is judged
 * just before the first moment at which the program could know that the buffer is free.
 */
#include <stdlib.h>

#include "provider/instruments/strict/checks.h"
#include "transport/base/hash.h"

enum {
	/* Past either of these a watch keeps checksums of blocks, and not a copy. */
	LONGEST_COPY = 4 << 20,
	COPY_BUDGET = 64 << 20,
	MOST_BLOCKS = 256,
	PIECE = 4096,
};

struct watch {
	struct list of_qp, of_device;
	const struct qp *qp;
	uint32_t number; /* in the send queue, whose slot outlives the watch */
	struct request_view request;
	uint32_t block; /* the bytes in each checksum, or 0 for a copy */
	size_t size;
	uint64_t first_write; /* of the device's, after the post */
	struct site site;
	uint64_t kept[];
};

static bool fetch(const struct watch *watch, uint64_t offset, void *to, uint32_t length)
{
	return request_peek(watch->qp, watch->number, offset, to, length);
}

static bool sum_block(const struct watch *watch, uint64_t offset, uint64_t *sum)
{
	uint64_t end = min_u64(offset + watch->block, watch->request.length);
	uint64_t words[PIECE / sizeof(uint64_t)];

	for (*sum = 0; offset < end; offset += PIECE) {
		uint32_t length = (uint32_t)min_u64(PIECE, end - offset);
		size_t count = div_round_up(length, sizeof(*words));

		words[count - 1] = 0;
		if (!fetch(watch, offset, words, length))
			return false;
		for (size_t i = 0; i < count; i++)
			*sum = hash_mix(*sum ^ *sum >> 32, words[i]);
	}
	return true;
}

static bool record(struct watch *watch)
{
	uint32_t length = watch->request.length;

	if (!watch->block)
		return fetch(watch, 0, watch->kept, length);
	for (uint64_t offset = 0; offset < length; offset += watch->block)
		if (!sum_block(watch, offset, &watch->kept[offset / watch->block]))
			return false;
	return true;
}

static bool has_buffer(const struct request_view *request)
{
	return (request->operation == OPERATION_SEND || request->operation == OPERATION_WRITE) &&
	       request->length && !request->is_doomed && !(request->flags & IBV_SEND_INLINE);
}

void buffers_watch(struct strict *strict, const struct qp_view *qp)
{
	struct request_view request = request_view(qp, qp->posted - 1);
	size_t size = request.length;
	struct watch *watch;
	uint32_t block = 0;

	if (!has_buffer(&request))
		return;
	if (size > LONGEST_COPY || strict->watched_bytes + size > COPY_BUDGET) {
		block = (uint32_t)div_round_up(size, (uint64_t)MOST_BLOCKS * PIECE) * PIECE;
		size = div_round_up(size, block) * sizeof(uint64_t);
	}
	watch = malloc(sizeof(*watch) + size);
	if (!watch)
		return;
	*watch = (struct watch){ .qp = qp->qp,
				 .request = request,
				 .number = qp->posted - 1,
				 .block = block,
				 .size = size,
				 .first_write = strict->write_count,
				 .site = *post_site(strict) };
	/* A request with a bad SGE is going to fail, and be explained then. */
	if (!record(watch)) {
		free(watch);
		return;
	}
	list_init(&watch->of_device);
	list_append(&strict_qp_of(strict, qp)->unread, &watch->of_qp);
	strict->sealed_writes = strict->write_count;
	strict->watched_bytes += size;
	strict->has_new_watch = true;
}

void buffers_note_write(struct strict *strict, uint64_t address, uint64_t length)
{
	struct span *last = &strict->writes[(strict->write_count - 1) % REMEMBERED_WRITES];

	if (strict->write_count > strict->sealed_writes && address >= last->start &&
	    address <= last->end)
		last->end = max_u64(last->end, address + length);
	else
		strict->writes[strict->write_count++ % REMEMBERED_WRITES] =
			(struct span){ address, address + length };
}

/* Where a byte of the message lies in the program, up to the end of its SGE. */
static struct span locate(const struct strict *strict, const struct watch *watch, uint64_t offset)
{
	const struct ibv_sge *sge = watch->request.sges;
	struct region_view region;
	uint64_t start;

	while (offset >= sge->length)
		offset -= sge++->length;
	region_look_up(engine_of(strict), sge->lkey, &region);
	start = region.address + (sge->addr - region.iova);
	return (struct span){ start + offset, start + sge->length };
}

/* If the device wrote any of these bytes, returns an offset past what it wrote; else 0. */
static uint64_t excuse(const struct strict *strict, const struct watch *watch, uint64_t offset,
		       uint64_t end)
{
	while (offset < end) {
		struct span span = locate(strict, watch, offset);
		uint64_t length = min_u64(span.end - span.start, end - offset);

		for (uint64_t i = watch->first_write; i < strict->write_count; i++) {
			const struct span *write = &strict->writes[i % REMEMBERED_WRITES];

			if (write->start < span.start + length && write->end > span.start)
				return offset + min_u64(write->end, span.end) - span.start;
		}
		offset += length;
	}
	return 0;
}

/* These two return false if the program has changed nothing. */
static bool find_changed_byte(const struct strict *strict, const struct watch *watch,
			      struct span *change)
{
	const uint8_t *kept = (const uint8_t *)watch->kept;
	uint8_t now[PIECE];

	for (uint64_t offset = 0; offset < watch->size;) {
		uint32_t length = (uint32_t)min_u64(PIECE, watch->size - offset);

		if (!fetch(watch, offset, now, length))
			return false;
		if (!memcmp(now, kept + offset, length)) {
			offset += length;
			continue;
		}
		for (const uint8_t *byte = now; *byte == kept[offset]; byte++)
			offset++;
		*change = (struct span){ offset, offset + 1 };
		offset = excuse(strict, watch, change->start, change->end);
		if (!offset)
			return true;
	}
	return false;
}

static bool find_changed_block(const struct strict *strict, const struct watch *watch,
			       struct span *change)
{
	uint32_t length = watch->request.length;
	uint64_t sum;

	for (uint64_t at = 0; at < length && sum_block(watch, at, &sum); at += watch->block) {
		*change = (struct span){ at, min_u64(at + watch->block, length) };
		if (sum != watch->kept[at / watch->block] &&
		    !excuse(strict, watch, change->start, change->end))
			return true;
	}
	return false;
}

static void judge(struct strict *strict, const struct watch *watch)
{
	const struct request_view *request = &watch->request;
	struct span change;
	bool has_changed;

	if (strict->write_count - watch->first_write > REMEMBERED_WRITES)
		return;
	has_changed =
		(watch->block ? find_changed_block : find_changed_byte)(strict, watch, &change);
	if (has_changed) {
		struct line line = { 0 };

		line_add(&line,
			 "The buffer of QP 0x%06x wr_id %s (%s, 0x%" PRIx64
			 ", %u bytes) changed between post and completion, first ",
			 qp_view(watch->qp).number, wr_id_words(request->wr_id).text,
			 wr_opcode_name(request->opcode), request->sges[0].addr, request->length);
		if (watch->block)
			line_add(&line, "within bytes %" PRIu64 " to %" PRIu64 ".", change.start,
				 change.end - 1);
		else
			line_add(&line, "at byte %" PRIu64 ".", change.start);
		report(strict, CHECK_BUFFER_CHANGED, &watch->site, &line);
	}
}

static void forget(struct strict *strict, struct watch *watch)
{
	strict->watched_bytes -= watch->size;
	list_remove(&watch->of_qp);
	list_remove(&watch->of_device);
	free(watch);
}

static void conclude(struct strict *strict, struct watch *watch)
{
	judge(strict, watch);
	forget(strict, watch);
}

static bool is_last_packet(const struct qp_view *qp, const struct watch *watch,
			   const struct packet *packet)
{
	if (qp->service == SERVICE_UD)
		return watch->number == qp->completed;
	return !packet_has(packet, IS_RESPONSE) &&
	       packet->psn == ((watch->request.first_psn + watch->request.packets - 1) & PSN_MASK);
}

void buffers_note_sent(struct strict *strict, const struct qp_view *qp, const struct packet *packet)
{
	struct strict_qp *state = strict_qp_of(strict, qp);
	struct watch *watch = container_of(state->unread.next, struct watch, of_qp);

	if (state->unread.next == &state->unread || !is_last_packet(qp, watch, packet))
		return;
	/* From here on, word that it has arrived can come by a way that we do not see. */
	if (!(watch->request.flags & IBV_SEND_SIGNALED)) {
		conclude(strict, watch);
		return;
	}
	list_remove(&watch->of_qp);
	list_append(&state->read, &watch->of_qp);
	list_append(&strict->read_watches, &watch->of_device);
}

void buffers_note_polled(struct strict *strict, const struct qp_view *qp)
{
	struct list *const lists[] = { &strict_qp_of(strict, qp)->read,
				       &strict_qp_of(strict, qp)->unread };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		list_for_each_safe(node, lists[i]) {
			struct watch *watch = container_of(node, struct watch, of_qp);

			if ((int32_t)(qp->polled - watch->number) <= 0)
				break;
			conclude(strict, watch);
		}
	}
}

void buffers_note_reply(struct strict *strict, const struct qp_view *qp)
{
	if (qp) {
		list_for_each_safe(node, &strict_qp_of(strict, qp)->read)
			conclude(strict, container_of(node, struct watch, of_qp));
		return;
	}
	list_for_each_safe(node, &strict->read_watches)
		conclude(strict, container_of(node, struct watch, of_device));
}

void buffers_forget(struct strict *strict, const struct qp_view *qp)
{
	struct strict_qp *state = strict_qp_of(strict, qp);

	list_for_each_safe(node, &state->read)
		forget(strict, container_of(node, struct watch, of_qp));
	list_for_each_safe(node, &state->unread)
		forget(strict, container_of(node, struct watch, of_qp));
	free(state->recent);
	state->recent = NULL;
}

#include "tools/capture/decode/lines.h"

#include <inttypes.h>

#include "tools/capture/decode/fields.h"

static double seconds_since(uint64_t origin, uint64_t time)
{
	return (double)(int64_t)(time - origin) / SECOND;
}

void notes_add_loss(struct notes *notes, const struct loss *loss)
{
	if (notes->count < MAX_NOTED_LOSSES)
		notes->losses[notes->count++] = *loss;
}

static void put_loss(FILE *file, const struct loss *loss)
{
	if (loss->is_missing)
		fprintf(file, " [lost: PSN %u before frame %" PRIu64, loss->psn, loss->frame);
	else
		fprintf(file, " [lost: frame %" PRIu64, loss->frame);
	fprintf(file, ", %s]", loss_terms[loss->kind].name);
}

void print_totals(uint64_t losses, uint64_t retransmissions, const struct notes *notes)
{
	if (!losses && !retransmissions)
		return;
	fflush(stdout);
	fprintf(stderr, "uroce: losses: %" PRIu64 ", retransmissions: %" PRIu64, losses,
		retransmissions);
	for (unsigned int i = 0; notes && i < notes->count; i++)
		put_loss(stderr, &notes->losses[i]);
	fputc('\n', stderr);
}

void print_packet(const struct rdma_frame *frame, const struct sighting *seen,
		  const struct notes *notes, uint64_t origin)
{
	struct line line = { 0 };

	if (frame->form != FORM_NO_BTH)
		line_add(&line, "qp=0x%06x ", frame->packet.dest_qp);
	line_add_packet_name(&line, frame);
	line_add(&line, " ");
	line_add_packet_summary(&line, frame);
	if (seen->repeats_frame)
		line_add(&line, " repeats=%" PRIu64 " after=%s", seen->repeats_frame,
			 duration_text(seen->repeats_after).text);
	printf("%6" PRIu64 " %10.6f %s > %s %s", frame->number, seconds_since(origin, frame->time),
	       rdma_frame_address(frame->carrier, &frame->envelope.source).text,
	       rdma_frame_address(frame->carrier, &frame->envelope.destination).text, line.text);
	for (unsigned int i = 0; i < notes->count; i++)
		put_loss(stdout, &notes->losses[i]);
	putchar('\n');
}

static void add_losses(struct json *json, const struct loss *losses, uint64_t count)
{
	if (!count)
		return;
	json_begin_array(json, "lost");
	for (const struct loss *loss = losses; loss < losses + count; loss++) {
		json_begin_object(json, NULL);
		json_string(json, "kind", loss_terms[loss->kind].name);
		json_unsigned(json, "psn", loss->psn);
		json_unsigned(json, loss->is_missing ? "before_frame" : "frame", loss->frame);
		json_end(json);
	}
	json_end(json);
}

static void add_sighting(struct json *json, const struct sighting *seen, const struct notes *notes)
{
	if (seen->is_retransmission)
		json_bool(json, "retransmission", true);
	if (seen->repeats_frame) {
		json_unsigned(json, "repeats_frame", seen->repeats_frame);
		json_unsigned(json, "repeats_after_ns", seen->repeats_after);
	}
	if (seen->answers_frame)
		json_unsigned(json, "answers_frame", seen->answers_frame);
	add_losses(json, notes->losses, notes->count);
}

static void add_time(struct json *json, uint64_t time)
{
	json_decimal(json, "time", time / SECOND, time % SECOND, 9);
}

void print_packet_json(const struct rdma_frame *frame, const struct sighting *seen,
		       const struct notes *notes)
{
	struct json json = { stdout };
	struct line name = { 0 };
	const char *header = "";
	struct fields fields;

	fields_collect(&fields, frame);
	line_add_packet_name(&name, frame);
	json_begin_object(&json, NULL);
	json_unsigned(&json, "frame", frame->number);
	json_unsigned(&json, "segment", frame->segment);
	add_time(&json, frame->time);
	json_string(&json, "name", name.text);
	for (const struct field *field = fields.all; field < fields.all + fields.count; field++) {
		if (strcmp(field->header, header) != 0) {
			if (*header)
				json_end(&json);
			header = field->header;
			json_begin_object(&json, header);
		}
		add_field_value(&json, field->name, field);
	}
	while (json.depth > 1)
		json_end(&json);
	if (!rdma_frame_is_whole(frame))
		json_bool(&json, "cut", true);
	add_sighting(&json, seen, notes);
	json_end(&json);
}

void print_message(const struct message *message, uint64_t origin)
{
	printf("%6" PRIu64 " %10.6f %s > %s qp=0x%06x %s %s", message->first_frame,
	       seconds_since(origin, message->time),
	       rdma_frame_address(message->carrier, &message->source).text,
	       rdma_frame_address(message->carrier, &message->destination).text, message->dest_qp,
	       message->service, message->operation);
	if (strcmp(message->service, "CM") != 0)
		printf(" psn=%u bytes=%" PRIu64, message->psn, message->bytes);
	if (message->has_immediate)
		printf(" imm=0x%x", message->immediate);
	printf(" packets=%" PRIu64, message->packets);
	if (message->latency != NEVER)
		printf(" latency=%s", duration_text(message->latency).text);
	printf(" retries=%u", message->retries);
	printf(" %s%s%s", message->status, message->is_partial ? " partial" : "",
	       message->is_cut ? " cut" : "");
	if (message->losses)
		printf(" losses=%u", message->losses);
	if (message->retry_frame)
		printf(" repeats=%" PRIu64 " after=%s", message->repeats_frame,
		       duration_text(message->repeats_after).text);
	for (unsigned int i = 0; i < min_u64(message->losses, NAMED_LOSSES); i++)
		put_loss(stdout, &message->lost[i]);
	putchar('\n');
}

void print_message_json(const struct message *message)
{
	struct json json = { stdout };

	json_begin_object(&json, NULL);
	json_unsigned(&json, "first_frame", message->first_frame);
	json_unsigned(&json, "last_frame", message->last_frame);
	add_time(&json, message->time);
	json_string(&json, "source", rdma_frame_address(message->carrier, &message->source).text);
	json_string(&json, "destination",
		    rdma_frame_address(message->carrier, &message->destination).text);
	json_unsigned(&json, "qp", message->dest_qp);
	json_string(&json, "service", message->service);
	json_string(&json, "operation", message->operation);
	json_unsigned(&json, "psn", message->psn);
	json_unsigned(&json, "bytes", message->bytes);
	json_unsigned(&json, "packets", message->packets);
	if (message->has_immediate)
		json_unsigned(&json, "immediate", message->immediate);
	if (message->latency == NEVER)
		json_null(&json, "latency_ns");
	else
		json_unsigned(&json, "latency_ns", message->latency);
	json_unsigned(&json, "retries", message->retries);
	json_string(&json, "status", message->status);
	json_bool(&json, "partial", message->is_partial);
	if (message->losses)
		json_unsigned(&json, "losses", message->losses);
	add_losses(&json, message->lost, min_u64(message->losses, NAMED_LOSSES));
	if (message->retry_frame) {
		json_unsigned(&json, "retry_frame", message->retry_frame);
		json_unsigned(&json, "repeats_frame", message->repeats_frame);
		json_unsigned(&json, "repeats_after_ns", message->repeats_after);
	}
	if (message->is_cut)
		json_bool(&json, "cut", true);
	json_end(&json);
}

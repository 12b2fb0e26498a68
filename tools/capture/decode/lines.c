#include "tools/capture/decode/lines.h"

#include <inttypes.h>

#include "tools/capture/decode/fields.h"

static double seconds_since(uint64_t origin, uint64_t time)
{
	return (double)(int64_t)(time - origin) / SECOND;
}

void print_packet(const struct rdma_frame *frame, uint64_t origin)
{
	struct line line = { 0 };

	if (frame->form != FORM_NO_BTH)
		line_add(&line, "qp=0x%06x ", frame->packet.dest_qp);
	line_add_packet_name(&line, frame);
	line_add(&line, " ");
	line_add_packet_summary(&line, frame);
	printf("%6" PRIu64 " %10.6f %s > %s %s\n", frame->number,
	       seconds_since(origin, frame->time),
	       rdma_frame_address(frame->carrier, &frame->envelope.source).text,
	       rdma_frame_address(frame->carrier, &frame->envelope.destination).text, line.text);
}

static void add_time(struct json *json, uint64_t time)
{
	json_decimal(json, "time", time / SECOND, time % SECOND, 9);
}

void print_packet_json(const struct rdma_frame *frame)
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
	while (json.depth)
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
	printf(" retries=%u %s%s\n", message->retries, message->status,
	       message->is_partial ? " partial" : "");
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
	json_end(&json);
}

#include "tools/trace/decode/lines.h"

#include <inttypes.h>

#include "tools/trace/decode/fields.h"

static double seconds_since(uint64_t origin, uint64_t time)
{
	return (double)(int64_t)(time - origin) / SECOND;
}

void print_packet(const struct rdma_frame *frame, uint64_t origin)
{
	printf("%6" PRIu64 " %10.6f %s > %s ", frame->number, seconds_since(origin, frame->time),
	       rdma_frame_address(frame->carrier, &frame->envelope.source).text,
	       rdma_frame_address(frame->carrier, &frame->envelope.destination).text);
	if (frame->form != FORM_NO_BTH)
		printf("qp=0x%06x ", frame->packet.dest_qp);
	put_packet_name(stdout, frame);
	putchar(' ');
	put_packet_summary(stdout, frame);
	putchar('\n');
}

static void print_json_time(uint64_t time)
{
	printf(",\"time\":%" PRIu64 ".%09" PRIu64, time / SECOND, time % SECOND);
}

void print_packet_json(const struct rdma_frame *frame)
{
	const char *header = "";
	struct fields fields;

	fields_collect(&fields, frame);
	printf("{\"frame\":%" PRIu64 ",\"segment\":%u", frame->number, frame->segment);
	print_json_time(frame->time);
	fputs(",\"name\":\"", stdout);
	put_packet_name(stdout, frame);
	putchar('"');
	for (const struct field *field = fields.all; field < fields.all + fields.count; field++) {
		if (strcmp(field->header, header) != 0)
			printf("%s,\"%s\":{", *header ? "}" : "", field->header);
		else
			putchar(',');
		header = field->header;
		printf("\"%s\":", field->name);
		put_field_value(stdout, field);
	}
	puts(*header ? "}}" : "}");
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
	printf("{\"first_frame\":%" PRIu64 ",\"last_frame\":%" PRIu64, message->first_frame,
	       message->last_frame);
	print_json_time(message->time);
	printf(",\"source\":\"%s\",\"destination\":\"%s\",\"qp\":%u,\"service\":\"%s\""
	       ",\"operation\":\"%s\",\"psn\":%u,\"bytes\":%" PRIu64 ",\"packets\":%" PRIu64,
	       rdma_frame_address(message->carrier, &message->source).text,
	       rdma_frame_address(message->carrier, &message->destination).text, message->dest_qp,
	       message->service, message->operation, message->psn, message->bytes,
	       message->packets);
	if (message->has_immediate)
		printf(",\"immediate\":%u", message->immediate);
	if (message->latency == NEVER)
		fputs(",\"latency_ns\":null", stdout);
	else
		printf(",\"latency_ns\":%" PRIu64, message->latency);
	printf(",\"retries\":%u,\"status\":\"%s\",\"partial\":%s}\n", message->retries,
	       message->status, message->is_partial ? "true" : "false");
}

#include "tools/capture/decode/page.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "provider/os/private_file.h"
#include "tools/capture/decode/fields.h"
#include "tools/report/markup.h"

/* The build makes these of the files in page/. */
extern const unsigned char page_css[], page_html[], page_js[];

static int cannot_write(const struct page *page, struct complaint *complaint)
{
	return complain(complaint, -EIO, "cannot write %.200s: %s", page->path, strerror(errno));
}

static bool is_same_file(const char *one, const char *other)
{
	struct stat first, second;

	return !stat(one, &first) && !stat(other, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

/* A record is an array that starts with its kind. */
static struct json *begin_record(struct page *page, const char *kind)
{
	json_begin_array(&page->json, NULL);
	json_string(&page->json, NULL, kind);
	return &page->json;
}

int page_open(struct page *page, const char *path, const char *capture, struct complaint *complaint)
{
	bool is_input = !strcmp(capture, "-");

	page->path = path;
	if (is_same_file(path, is_input ? "/dev/stdin" : capture))
		return complain(complaint, -EINVAL, "--html would overwrite the capture %.200s",
				path);
	page->shapes = calloc(PAGE_SHAPES, sizeof(*page->shapes));
	if (!page->shapes)
		return complain(complaint, -ENOMEM, "out of memory");
	page->file = private_file_create(path);
	if (!page->file) {
		int error = cannot_write(page, complaint);

		free(page->shapes);
		return error;
	}
	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width\">\n<title>",
	      page->file);
	put_markup(page->file, is_input ? "standard input" : capture);
	fprintf(page->file,
		"</title>\n<style>\n%s</style>\n%s<script id=\"data\" "
		"type=\"application/json\">",
		page_css, page_html);
	page->json = (struct json){ page->file };
	json_begin_array(&page->json, NULL);
	json_break_lines(&page->json);
	for (int rule = 0; rule < RULE_COUNT; rule++) {
		struct json *json = begin_record(page, "rule");

		json_string(json, NULL, rules[rule].name);
		json_string(json, NULL, finding_class_names[rules[rule].class]);
		json_string(json, NULL, rules[rule].text);
		json_end(json);
	}
	return 0;
}

static bool have_same_names(const struct fields *one, const struct fields *other)
{
	for (unsigned int i = 0; i < one->count && i < other->count; i++)
		if (one->all[i].name != other->all[i].name)
			return false;
	return one->count == other->count;
}

static bool have_same_value(const struct field *one, const struct field *other)
{
	if (one->text && other->text)
		return !strcmp(one->text, other->text);
	return !one->text && !other->text && one->value == other->value;
}

/* A shape is one packet's fields in full. Later packets of its kind give only what differs. */
static unsigned int put_shape(struct page *page, const struct rdma_frame *frame,
			      const struct fields *fields)
{
	unsigned int shape = frame->form == FORM_DECODED ? frame->packet.opcode : 256 + frame->form;
	struct json *json;

	if (frame->is_cm)
		shape = 512 + 2 * frame->cm.kind + packet_has(&frame->packet, HAS_IMMEDIATE);
	if (have_same_names(&page->shapes[shape], fields))
		return shape;
	fields_collect(&page->shapes[shape], frame);
	json = begin_record(page, "shape");
	json_unsigned(json, NULL, shape);
	for (const struct field *field = fields->all; field < fields->all + fields->count;
	     field++) {
		json_begin_array(json, NULL);
		json_string(json, NULL, field->header);
		json_string(json, NULL, field->name);
		json_unsigned(json, NULL, field->hex_digits);
		add_field_value(json, NULL, field);
		json_end(json);
	}
	json_end(json);
	return shape;
}

static int index_of(const struct flow *flow)
{
	return flow ? (int)flow->index : -1;
}

/* A CM exchange's name, the side that sent the frame, and the flow that a REP sets up. */
static void put_exchange(struct json *json, const struct flows *flows,
			 const struct rdma_frame *frame, const struct exchange *exchange)
{
	const struct flow *flow = NULL;
	struct line name = { 0 };

	if (frame->cm.kind == CM_REP)
		flow = flows_find(flows, &exchange->client, &exchange->server,
				  exchange->server_qpn);
	line_add(&name, "%s %x %" PRIx64, address_text(&exchange->client).text, exchange->client_id,
		 exchange->transaction);
	json_begin_array(json, NULL);
	json_string(json, NULL, name.text);
	json_unsigned(json, NULL, exchange_is_from_client(exchange, frame));
	json_signed(json, NULL, index_of(flow));
	json_end(json);
}

static void put_owner(struct json *json, const struct flows *flows, const struct rdma_frame *frame,
		      const struct flow *flow)
{
	const struct exchange *exchange = frame->is_cm ? flows_find_exchange(flows, frame) : NULL;

	if (flow)
		json_unsigned(json, NULL, flow->index);
	else if (exchange)
		put_exchange(json, flows, frame, exchange);
	else
		json_null(json, NULL);
}

void page_add_packet(struct page *page, const struct flows *flows, const struct rdma_frame *frame,
		     const struct flow *flow, uint64_t operation)
{
	const struct sighting *seen = &flows->sighting;
	struct line name = { 0 }, summary = { 0 };
	struct fields fields;
	unsigned int shape;
	struct json *json;

	page->retransmissions += seen->is_retransmission;
	if (frame->time > page->origin)
		page->duration = max_u64(page->duration, frame->time - page->origin);
	if (page->packets++ >= MAX_PAGE_PACKETS)
		return;
	page->last_frame = frame->number;
	fields_collect(&fields, frame);
	line_add_packet_name(&name, frame);
	line_add_packet_summary(&summary, frame);
	shape = put_shape(page, frame, &fields);
	json = begin_record(page, "packet");
	json_unsigned(json, NULL, frame->number);
	json_unsigned(json, NULL, frame->segment);
	json_signed(json, NULL, (int64_t)(frame->time - page->origin));
	put_owner(json, flows, frame, flow);
	json_string(json, NULL, name.text);
	json_string(json, NULL, summary.text);
	json_unsigned(json, NULL, shape);
	json_unsigned(json, NULL, operation);
	for (unsigned int i = 0; i < fields.count; i++) {
		if (have_same_value(&fields.all[i], &page->shapes[shape].all[i]))
			continue;
		json_unsigned(json, NULL, i);
		add_field_value(json, NULL, &fields.all[i]);
	}
	json_end(json);
	if (!seen->is_retransmission)
		return;
	json = begin_record(page, "repeat");
	json_unsigned(json, NULL, seen->repeats_frame);
	json_unsigned(json, NULL, seen->repeats_after);
	json_end(json);
}

static bool is_past_limit(const struct page *page, uint64_t frame)
{
	return page->packets >= MAX_PAGE_PACKETS && frame > page->last_frame;
}

/* By a NAK or a rejection. These statuses say that all went well, or that the capture cannot tell.
 */
static bool has_failed(const struct message *message)
{
	static const char *const harmless[] = { "ok",	     "sent",	   "duplicate",
						"cut-short", "unanswered", "incomplete" };

	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		if (!strcmp(message->status, harmless[i]))
			return false;
	return true;
}

void page_add_operation(struct page *page, const struct message *message)
{
	struct json *json;

	page->operations++;
	page->failures += has_failed(message);
	page->bytes += message->bytes;
	if (is_past_limit(page, message->first_frame))
		return;
	json = begin_record(page, "op");
	json_unsigned(json, NULL, message->id);
	json_unsigned(json, NULL, message->first_frame);
	json_signed(json, NULL, (int64_t)(message->time - page->origin));
	json_string(json, NULL, message->service);
	json_string(json, NULL, message->operation);
	json_unsigned(json, NULL, message->dest_qp);
	json_unsigned(json, NULL, message->psn);
	json_unsigned(json, NULL, message->bytes);
	json_unsigned(json, NULL, message->packets);
	if (message->latency == NEVER)
		json_null(json, NULL);
	else
		json_unsigned(json, NULL, message->latency);
	json_unsigned(json, NULL, message->retries);
	json_unsigned(json, NULL, message->losses);
	json_string(json, NULL, message->status);
	json_unsigned(json, NULL, has_failed(message));
	json_unsigned(json, NULL, message->is_partial);
	json_unsigned(json, NULL, message->is_cut);
	json_end(json);
}

void page_add_loss(struct page *page, const struct loss *loss)
{
	struct json *json;

	page->losses++;
	if (is_past_limit(page, loss->frame))
		return;
	json = begin_record(page, "loss");
	json_unsigned(json, NULL, loss->frame);
	json_unsigned(json, NULL, loss->segment);
	json_string(json, NULL, loss_terms[loss->kind].name);
	json_string(json, NULL, loss_terms[loss->kind].text);
	json_unsigned(json, NULL, loss->psn);
	json_unsigned(json, NULL, loss->is_missing);
	json_unsigned(json, NULL, loss->shown_by);
	json_unsigned(json, NULL, loss->requests->index);
	json_unsigned(json, NULL, loss->flow != loss->requests);
	json_end(json);
}

void page_add_finding(struct page *page, const struct finding *finding,
		      const struct rdma_frame *frame)
{
	bool is_current = frame && finding->frame == frame->number;
	struct json *json;

	if (!page->findings[finding->rule].count++)
		page->findings[finding->rule].first_frame = finding->frame;
	if (is_past_limit(page, finding->frame))
		return;
	json = begin_record(page, "finding");
	json_unsigned(json, NULL, finding->frame);
	json_unsigned(json, NULL, is_current ? frame->segment : 0);
	json_unsigned(json, NULL, finding->rule);
	json_string(json, NULL, finding->expected);
	json_string(json, NULL, finding->seen);
	json_end(json);
}

static void put_totals(struct page *page, const struct reader *reader)
{
	struct json *json;

	for (int rule = 0; rule < RULE_COUNT; rule++) {
		json = begin_record(page, "count");
		json_unsigned(json, NULL, rule);
		json_unsigned(json, NULL, page->findings[rule].count);
		json_unsigned(json, NULL, page->findings[rule].first_frame);
		json_end(json);
	}
	json = begin_record(page, "totals");
	json_begin_object(json, NULL);
	json_unsigned(json, "packets", page->packets);
	json_unsigned(json, "duration", page->duration);
	json_unsigned(json, "operations", page->operations);
	json_unsigned(json, "failures", page->failures);
	json_unsigned(json, "bytes", page->bytes);
	json_unsigned(json, "losses", page->losses);
	json_unsigned(json, "retransmissions", page->retransmissions);
	json_unsigned(json, "cutShort", reader->cut_short);
	json_string(json, "problem", reader->problem);
	json_begin_object(json, "passedOver");
	for (int kind = 0; kind < PASSED_COUNT; kind++)
		if (reader->passed_over[kind])
			json_unsigned(json, passed_over_kinds[kind].text,
				      reader->passed_over[kind]);
	json_end(json);
	json_end(json);
	json_end(json);
}

int page_close(struct page *page, const struct flows *flows, const struct reader *reader,
	       struct complaint *complaint)
{
	struct json *json;
	int failed;

	list_for_each(node, &flows->all) {
		const struct flow *flow = container_of(node, struct flow, link);

		json = begin_record(page, "flow");
		json_unsigned(json, NULL, flow->dest_qp);
		json_string(json, NULL, service_name(flow->service));
		json_signed(json, NULL, index_of(flow->peer));
		json_end(json);
	}
	put_totals(page, reader);
	json_end(&page->json);
	free(page->shapes);
	fprintf(page->file, "</script>\n<script>\n%s</script>\n</html>\n", page_js);
	if (page->packets > MAX_PAGE_PACKETS)
		fprintf(stderr,
			"uroce: the page shows the first %d of %" PRIu64
			" packets; --qp picks one connection\n",
			MAX_PAGE_PACKETS, page->packets);
	failed = ferror(page->file);
	return fclose(page->file) || failed ? cannot_write(page, complaint) : 0;
}

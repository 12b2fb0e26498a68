#include "tools/trace/decode/page.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "pcap/messages/messages.h"
#include "provider/os/private_file.h"
#include "tools/trace/decode/fields.h"
#include "tools/trace/quote.h"

/* The build makes these of page.css, page.html and page.js. */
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

int page_open(struct page *page, const char *path, const char *capture, struct complaint *complaint)
{
	bool is_input = !strcmp(capture, "-");

	page->path = path;
	if (is_same_file(path, is_input ? "/dev/stdin" : capture))
		return complain(complaint, -EINVAL, "--html would overwrite the capture %.200s",
				path);
	page->file = private_file_create(path);
	if (!page->file)
		return cannot_write(page, complaint);
	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>",
	      page->file);
	put_markup(page->file, is_input ? "standard input" : capture);
	fprintf(page->file,
		"</title>\n<style>\n%s</style>\n%s<script id=\"data\" "
		"type=\"application/json\">[\n",
		page_css, page_html);
	for (int rule = 0; rule < RULE_COUNT; rule++) {
		fprintf(page->file, "[\"rule\",\"%s\",\"%s\",", rules[rule].name,
			finding_class_names[rules[rule].class]);
		put_json_string(page->file, rules[rule].text);
		fputs("],\n", page->file);
	}
	return 0;
}

/* Packets of one shape have the same fields, so their names are written only once. */
static unsigned int put_shape(struct page *page, const struct rdma_frame *frame,
			      const struct fields *fields)
{
	unsigned int shape = frame->form == FORM_DECODED ? frame->packet.opcode : 256 + frame->form;

	if (frame->is_cm)
		shape = 512 + 2 * frame->cm.kind + packet_has(&frame->packet, HAS_IMMEDIATE);
	if (page->has_shape[shape])
		return shape;
	page->has_shape[shape] = true;
	fprintf(page->file, "[\"shape\",%u", shape);
	for (const struct field *field = fields->all; field < fields->all + fields->count; field++)
		fprintf(page->file, ",[\"%s\",\"%s\",%u]", field->header, field->name,
			field->hex_digits);
	fputs("],\n", page->file);
	return shape;
}

/* A flow's index; or a CM exchange's name, its side, and the flow that it made; or null. */
static void put_owner(FILE *file, const struct flows *flows, const struct rdma_frame *frame,
		      const struct flow *flow)
{
	const struct exchange *exchange = frame->is_cm ? flows_find_exchange(flows, frame) : NULL;

	if (flow) {
		fprintf(file, "%u", flow->index);
	} else if (exchange) {
		if (frame->cm.kind == CM_REP)
			flow = flows_find(flows, &exchange->client, &exchange->server,
					  exchange->server_qpn);
		fprintf(file, "[\"%s %x %" PRIx64 "\",%d,%d]", address_text(&exchange->client).text,
			exchange->client_id, exchange->transaction,
			exchange_is_from_client(exchange, frame), flow ? (int)flow->index : -1);
	} else {
		fputs("null", file);
	}
}

void page_add_packet(struct page *page, const struct flows *flows, const struct rdma_frame *frame,
		     const struct flow *flow, uint64_t origin)
{
	FILE *file = page->file;
	struct fields fields;
	unsigned int shape;

	if (page->packets++ >= MAX_PAGE_PACKETS)
		return;
	fields_collect(&fields, frame);
	shape = put_shape(page, frame, &fields);
	fprintf(file, "[\"packet\",%" PRIu64 ",%u,%" PRId64 ",", frame->number, frame->segment,
		(int64_t)(frame->time - origin));
	put_owner(file, flows, frame, flow);
	fputs(",\"", file);
	put_packet_name(file, frame);
	fputs("\",\"", file);
	put_packet_summary(file, frame);
	fprintf(file, "\",%u", shape);
	for (unsigned int i = 0; i < fields.count; i++) {
		putc(',', file);
		put_field_value(file, &fields.all[i]);
	}
	fputs("],\n", file);
}

void page_add_finding(struct page *page, const struct finding *finding,
		      const struct rdma_frame *frame)
{
	bool is_current = frame && finding->frame == frame->number;

	if (is_current && page->packets >= MAX_PAGE_PACKETS)
		return;
	fprintf(page->file, "[\"finding\",%" PRIu64 ",%u,%d,", finding->frame,
		is_current ? frame->segment : 0, finding->rule);
	put_json_string(page->file, finding->expected);
	putc(',', page->file);
	put_json_string(page->file, finding->seen);
	fputs("],\n", page->file);
}

int page_close(struct page *page, const struct flows *flows, const char *problem,
	       struct complaint *complaint)
{
	int failed;

	list_for_each(node, &flows->all) {
		const struct flow *flow = container_of(node, struct flow, link);

		fprintf(page->file, "[\"flow\",%u,\"%s\",%d],\n", flow->dest_qp,
			service_name(flow->service), flow->peer ? (int)flow->peer->index : -1);
	}
	fprintf(page->file, "[\"end\",%" PRIu64 ",", page->packets);
	put_json_string(page->file, problem);
	fprintf(page->file, "]\n]</script>\n<script>\n%s</script>\n</html>\n", page_js);
	if (page->packets > MAX_PAGE_PACKETS)
		fprintf(stderr,
			"uroce: the page shows the first %d of %" PRIu64
			" packets; --qp picks one connection\n",
			MAX_PAGE_PACKETS, page->packets);
	failed = ferror(page->file);
	return fclose(page->file) || failed ? cannot_write(page, complaint) : 0;
}

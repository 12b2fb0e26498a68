/* `uroce decode`: a capture as lines of packets or of messages, or as a page. */
#include <errno.h>
#include <stdlib.h>

#include "tools/capture/decode/filter.h"
#include "tools/capture/decode/lines.h"
#include "tools/capture/decode/page.h"
#include "tools/capture/input.h"

struct decoder {
	const struct options *options;
	struct reader reader;
	struct flows flows;
	const struct flow *flow; /* the frame's */
	struct checker checker;	 /* for the page */
	struct filter filter;
	struct messages messages;
	struct page page;
	struct notes notes;
	const struct rdma_frame *frame; /* NULL after the last */
	uint64_t origin, shown;
	uint64_t losses, retransmissions; /* of what is shown */
};

static void report_message(struct messages *messages, const struct message *message)
{
	struct decoder *decoder = container_of(messages, struct decoder, messages);

	if (decoder->options->html)
		page_add_operation(&decoder->page, message);
	else if (decoder->options->json)
		print_message_json(message);
	else
		print_message(message, decoder->origin);
}

static void report_loss(struct flows *flows, const struct loss *loss)
{
	struct decoder *decoder = container_of(flows, struct decoder, flows);
	const struct options *options = decoder->options;

	if (!filter_passes_flow(&decoder->filter, loss->flow))
		return;
	decoder->losses++;
	messages_add_loss(&decoder->messages, loss);
	if (options->html)
		page_add_loss(&decoder->page, loss);
	else
		notes_add_loss(&decoder->notes, loss);
}

static void report_finding(struct checker *checker, const struct finding *finding)
{
	struct decoder *decoder = container_of(checker, struct decoder, checker);
	const struct flow *about = finding->flow, *flow = decoder->flow;

	if (about)
		flow = flows_find(&decoder->flows, &about->source, &about->destination,
				  about->dest_qp);
	if (filter_passes(&decoder->filter, &decoder->flows, &decoder->reader.frame, flow))
		page_add_finding(&decoder->page, finding, decoder->frame);
}

static void show(struct decoder *decoder, const struct rdma_frame *frame)
{
	const struct options *options = decoder->options;
	struct flows *flows = &decoder->flows;
	const struct flow *flow = sort_frame(flows, frame);

	decoder->flow = flow;
	if (options->html)
		checker_add(&decoder->checker, frame);
	if (!filter_passes(&decoder->filter, flows, frame, flow))
		return;
	decoder->shown++;
	decoder->retransmissions += flows->sighting.is_retransmission;
	if (options->html)
		page_add_packet(&decoder->page, flows, frame, flow,
				messages_add(&decoder->messages, frame, &flows->sighting));
	else if (options->messages)
		messages_add(&decoder->messages, frame, &flows->sighting);
	else if (options->json)
		print_packet_json(frame, &flows->sighting, &decoder->notes);
	else
		print_packet(frame, &flows->sighting, &decoder->notes, decoder->origin);
	decoder->notes.count = 0;
}

/* The page is not begun until there is a packet, so that a wrong file destroys no earlier page. */
static int show_all(struct decoder *decoder, const char *path, struct complaint *complaint)
{
	const char *html = decoder->options->html;
	int error;

	decoder->frame = reader_next(&decoder->reader);
	if (!decoder->frame)
		return 0;
	decoder->origin = decoder->page.origin = decoder->frame->time;
	error = html ? page_open(&decoder->page, html, path, complaint) : 0;
	if (error)
		return error;
	for (; decoder->frame && !ferror(stdout); decoder->frame = reader_next(&decoder->reader))
		show(decoder, decoder->frame);
	flows_finish(&decoder->flows);
	if (!html)
		return 0;
	checker_finish(&decoder->checker);
	messages_finish(&decoder->messages);
	return page_close(&decoder->page, &decoder->flows, &decoder->reader, complaint);
}

static int decode(struct decoder *decoder, const char *path, struct complaint *complaint)
{
	const struct options *options = decoder->options;
	bool has_memory = checker_init(&decoder->checker, report_finding);
	int error = 0;

	has_memory &= flows_init(&decoder->flows, 0);
	decoder->flows.report_loss = report_loss;
	has_memory &= filter_init(&decoder->filter, options, path);
	has_memory &= messages_init(&decoder->messages, report_message);
	if (has_memory)
		error = show_all(decoder, path, complaint);
	if (!decoder->page.file) /* or else the page has taken the last messages */
		messages_finish(&decoder->messages);
	if (!options->html)
		print_totals(decoder->losses, decoder->retransmissions,
			     options->messages ? NULL : &decoder->notes);
	filter_release(&decoder->filter);
	flows_release(&decoder->flows);
	checker_release(&decoder->checker);
	if (!has_memory || decoder->messages.is_out_of_memory)
		return complain(complaint, -ENOMEM, "out of memory");
	if (!error && (fflush(stdout) || ferror(stdout)))
		return complain(complaint, -EIO, "cannot write to standard output");
	return error;
}

ENTRY subcommand_function decode_entry;

int decode_entry(struct options *options, char **operands, struct complaint *complaint)
{
	struct decoder decoder = { .options = options };
	int error;

	if (options->html && (options->json || options->messages))
		return complain(complaint, -EINVAL,
				"--html goes with neither --json nor --messages");
	error = input_open(&decoder.reader, options, operands, complaint);
	if (error)
		return error;
	error = decode(&decoder, operands[0], complaint);
	if (error) {
		reader_close(&decoder.reader);
		return error;
	}
	error = input_close(&decoder.reader, operands[0], complaint);
	if (!error && !decoder.shown)
		fprintf(stderr, "uroce: no packet belongs to QP 0x%06x\n", options->qp);
	return error;
}

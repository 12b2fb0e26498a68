#include "pcap/read/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "pcap/read/copies.h"
#include "transport/wire/bytes.h"

enum {
	/* So that a frame made to look like many runs cannot cost many ICRCs. */
	MAX_SEGMENT_GUESSES = 4,
	LOOK_AHEAD_FRAMES = 1 << 14,
};

static void close_file(struct reader *reader)
{
	if (reader->records.file)
		capture_file_close(reader->records.file);
	records_close(&reader->records);
}

static bool open_file(struct reader *reader, const char *path)
{
	struct capture_file *file = reader->copies ? capture_file_open(path) : NULL;

	if (file && records_start(&reader->records, file))
		return true;
	if (file)
		snprintf(reader->problem, sizeof(reader->problem), "not a pcap or pcapng file (%s)",
			 reader->records.problem);
	else
		snprintf(reader->problem, sizeof(reader->problem), "%s", strerror(errno));
	reader_close(reader);
	return false;
}

/* Whether a capture holds everything twice must be known at its first packet. */
static bool look_ahead(struct reader *reader, const char *path)
{
	while (reader->frames < LOOK_AHEAD_FRAMES && reader_next(reader))
		continue;
	close_file(reader);
	copies_rewind(reader->copies);
	*reader = (struct reader){ .port = reader->port, .copies = reader->copies };
	return open_file(reader, path);
}

bool reader_open(struct reader *reader, const char *path, uint16_t port)
{
	struct stat status;

	*reader = (struct reader){ .port = port, .copies = copies_new() };
	if (!open_file(reader, path))
		return false;
	if (!strcmp(path, "-") || stat(path, &status) || !S_ISREG(status.st_mode))
		return true;
	return look_ahead(reader, path);
}

void reader_close(struct reader *reader)
{
	close_file(reader);
	copies_free(reader->copies);
	reader->copies = NULL;
}

/* Makes the frame one segment, with the headers that the kernel would have given it. */
static void cut_segment(struct reader *reader, size_t length)
{
	struct rdma_frame *frame = &reader->frame;
	uint8_t *headers = reader->segment_headers;

	frame->headers = memmove(headers, frame->headers, frame->headers_length);
	frame->length = frame->captured = length;
	store16(headers + frame->headers_length - 4, (uint16_t)(UDP_LENGTH + length));
	if (frame->header_kind == HEADER_IPV4) {
		store16(headers + 2, (uint16_t)(frame->headers_length + length));
		store16(headers + 4, frame->envelope.ip_id);
	} else {
		store16(headers + 4, (uint16_t)(UDP_LENGTH + length));
	}
}

/* A capture on the sending host shows a GSO run as one datagram. The ICRC tells where it parts. */
static void split_if_run(struct reader *reader)
{
	struct rdma_frame *frame = &reader->frame;
	const struct rdma_frame whole = *frame;
	size_t longest =
		min_u64(whole.length - BTH_LENGTH - ICRC_LENGTH, MAX_PACKET_LENGTH + ICRC_LENGTH);
	int guesses = 0;

	for (size_t length = BTH_LENGTH + ICRC_LENGTH; length <= longest; length += 4) {
		const uint8_t *next = whole.bytes + length;

		if (!opcode_is_known(next[0]) || (next[1] ^ whole.bytes[1]) & 0x4f ||
		    load24(next + 2) != load24(whole.bytes + 2))
			continue;
		cut_segment(reader, length);
		if (rdma_frame_verifies(frame)) {
			reader->segment_length = length;
			reader->run_left = whole.length - length;
			rdma_frame_decode(frame);
			return;
		}
		if (++guesses == MAX_SEGMENT_GUESSES)
			break;
	}
	*frame = whole;
}

static void next_segment(struct reader *reader)
{
	struct rdma_frame *frame = &reader->frame;

	frame->bytes += frame->length;
	frame->segment++;
	frame->envelope.ip_id += frame->header_kind == HEADER_IPV4;
	cut_segment(reader, min_u64(reader->segment_length, reader->run_left));
	reader->run_left -= frame->length;
	rdma_frame_decode(frame);
}

static void count_passed_over(struct reader *reader, const struct saved_frame *record)
{
	reader->passed_over[reader->route.reason]++;
	if (reader->route.reason == PASSED_LINK_TYPE)
		reader->unknown_link_type = record->link_type;
	if (reader->route.reason == PASSED_OTHER_PORT)
		reader->other_port = reader->route.other_port;
}

static bool next_frame(struct reader *reader)
{
	struct rdma_frame *frame = &reader->frame;
	struct saved_frame record;

	while (records_next(&reader->records, &record)) {
		frame->number = ++reader->frames;
		if (!link_layer_find(&record, reader->port, frame, &reader->route)) {
			count_passed_over(reader, &record);
			continue;
		}
		frame->segment = 0;
		frame->time = record.time;
		rdma_frame_decode(frame);
		if (frame->carrier == CARRIER_ROCE_V2 && frame->icrc != ICRC_GOOD &&
		    frame->icrc != ICRC_NOT_CAPTURED)
			split_if_run(reader);
		return true;
	}
	if (reader->records.problem)
		snprintf(reader->problem, sizeof(reader->problem),
			 "the file is cut off or damaged after frame %" PRIu64 " (%s)",
			 reader->frames, reader->records.problem);
	return false;
}

const struct rdma_frame *reader_next(struct reader *reader)
{
	const struct rdma_frame *frame = &reader->frame;

	for (;;) {
		if (reader->run_left)
			next_segment(reader);
		else if (reader->problem[0] || !next_frame(reader))
			return NULL;
		if (frame->form == FORM_NO_BTH ||
		    !copies_add(reader->copies, frame, reader->route.point))
			break;
		reader->passed_over[PASSED_SECOND_SIGHTING]++;
	}
	reader->packets++;
	reader->cut_short += !rdma_frame_is_whole(frame);
	return frame;
}

#include "pcap/read/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <pcap/pcap.h>

#include "pcap/read/link_layer.h"
#include "transport/wire/bytes.h"

/* So that a frame made to look like many runs cannot cost many ICRCs. */
enum {
	MAX_SEGMENT_GUESSES = 4
};

bool reader_open(struct reader *reader, const char *path, uint16_t port)
{
	char error[PCAP_ERRBUF_SIZE];
	const char *name;
	FILE *file;

	*reader = (struct reader){ .port = port };
	file = open_maybe_gzip(path, reader->buffer);
	if (!file) {
		snprintf(reader->problem, sizeof(reader->problem), "%s", strerror(errno));
		return false;
	}
	reader->pcap =
		pcap_fopen_offline_with_tstamp_precision(file, PCAP_TSTAMP_PRECISION_NANO, error);
	if (!reader->pcap) {
		fclose(file);
		snprintf(reader->problem, sizeof(reader->problem), "not a pcap or pcapng file (%s)",
			 error);
		return false;
	}
	reader->link_type = pcap_datalink(reader->pcap);
	if (link_type_is_known(reader->link_type))
		return true;
	name = pcap_datalink_val_to_name(reader->link_type);
	snprintf(reader->problem, sizeof(reader->problem),
		 "its link type, %d (%s), carries no RDMA that we can read", reader->link_type,
		 name ? name : "unknown");
	reader_close(reader);
	return false;
}

void reader_close(struct reader *reader)
{
	if (reader->pcap)
		pcap_close(reader->pcap);
	reader->pcap = NULL;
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

static bool next_frame(struct reader *reader)
{
	struct rdma_frame *frame = &reader->frame;
	struct pcap_pkthdr *header;
	const uint8_t *bytes;
	int result;

	while ((result = pcap_next_ex(reader->pcap, &header, &bytes)) == 1) {
		frame->number = ++reader->frames;
		if (!link_layer_find(reader->link_type, bytes, header->caplen, reader->port, frame))
			continue;
		frame->segment = 0;
		frame->time = (uint64_t)header->ts.tv_sec * SECOND + (uint64_t)header->ts.tv_usec;
		rdma_frame_decode(frame);
		if (frame->carrier == CARRIER_ROCE_V2 && frame->icrc != ICRC_GOOD &&
		    frame->icrc != ICRC_NOT_CAPTURED)
			split_if_run(reader);
		return true;
	}
	if (result == PCAP_ERROR)
		snprintf(reader->problem, sizeof(reader->problem),
			 "the file is cut off or damaged after frame %" PRIu64 " (%s)",
			 reader->frames, pcap_geterr(reader->pcap));
	return false;
}

const struct rdma_frame *reader_next(struct reader *reader)
{
	if (reader->run_left)
		next_segment(reader);
	else if (reader->problem[0] || !next_frame(reader))
		return NULL;
	reader->packets++;
	return &reader->frame;
}

#include "pcap/read/rdma_frame.h"

#include <errno.h>
#include <stdio.h>

#include "transport/wire/bytes.h"

uint32_t rdma_frame_icrc(const struct rdma_frame *frame)
{
	return icrc_of_headers(frame->header_kind, frame->headers, frame->headers_length,
			       frame->bytes, frame->length - ICRC_LENGTH);
}

bool rdma_frame_verifies(const struct rdma_frame *frame)
{
	return rdma_frame_icrc(frame) == icrc_load(frame->bytes, frame->length - ICRC_LENGTH);
}

static enum icrc_verdict judge_icrc(const struct rdma_frame *frame)
{
	size_t length = frame->length - ICRC_LENGTH;
	uint32_t difference;
	uint16_t change;

	if (!rdma_frame_is_whole(frame) || frame->form == FORM_NO_BTH)
		return ICRC_NOT_CAPTURED;
	difference = rdma_frame_icrc(frame) ^ icrc_load(frame->bytes, length);
	if (!difference)
		return ICRC_GOOD;
	return frame->carrier == CARRIER_ROCE_V2 &&
			       icrc_explain(difference, UDP_LENGTH + length, &change)
		       ? ICRC_PORT_REWRITTEN
		       : ICRC_BAD;
}

static enum frame_form decode_headers(struct rdma_frame *frame)
{
	size_t length = frame->length - ICRC_LENGTH;
	uint8_t headers[MAX_HEADERS_LENGTH] = { 0 };
	const uint8_t *bytes = frame->bytes;
	int error;

	if (frame->length < BTH_LENGTH + ICRC_LENGTH || frame->captured < BTH_LENGTH) {
		frame->packet = (struct packet){ .opcode = OPCODE_NONE };
		return FORM_NO_BTH;
	}
	if (frame->captured < MAX_HEADERS_LENGTH && !rdma_frame_is_whole(frame))
		bytes = memcpy(headers, frame->bytes, frame->captured);
	error = packet_decode(&frame->packet, bytes, length);
	if (error)
		return error == -EPROTONOSUPPORT ? FORM_UNKNOWN : FORM_MALFORMED;
	frame->packet.payload = frame->bytes + packet_headers_length(frame->packet.opcode);
	return frame->captured < packet_headers_length(frame->packet.opcode) ? FORM_HEADERS_CUT
									     : FORM_DECODED;
}

void rdma_frame_decode(struct rdma_frame *frame)
{
	const struct packet *packet = &frame->packet;

	frame->form = decode_headers(frame);
	frame->icrc = judge_icrc(frame);
	frame->is_cm = frame->form == FORM_DECODED && packet->dest_qp == GSI_QPN &&
		       opcode_service(packet->opcode) == SERVICE_UD &&
		       frame->captured + ICRC_LENGTH >= frame->length &&
		       !cm_message_decode(&frame->cm, packet->payload, packet->payload_length);
}

struct address_text rdma_frame_address(enum carrier carrier, const struct in6_addr *address)
{
	struct address_text lid;

	if (carrier != CARRIER_INFINIBAND)
		return address_text(address);
	snprintf(lid.text, sizeof(lid.text), "LID-%u", load16(address->s6_addr + 14));
	return lid;
}

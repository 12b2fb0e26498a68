#include "pcap/flow/cut.h"

#include "transport/wire/bytes.h"

enum {
	CLASS_OFFSET = 1,
	CM_CLASS = 0x07,
	ATTRIBUTE_END = 18,
};

bool frame_may_be_cut_run(const struct rdma_frame *frame)
{
	if (rdma_frame_is_whole(frame) || frame->carrier != CARRIER_ROCE_V2 ||
	    !load16(frame->headers + frame->headers_length - 2))
		return false;
	/* A run is longer than the headers of two packets. */
	return !frame_has_opcode(frame) || frame->packet.payload_length >= BTH_LENGTH + ICRC_LENGTH;
}

enum cut_mad frame_cut_mad(const struct rdma_frame *frame, struct cm_message *head)
{
	const struct packet *packet = &frame->packet;
	size_t start, present;

	if (frame->is_cm || rdma_frame_is_whole(frame) || !frame_has_opcode(frame) ||
	    packet->dest_qp != GSI_QPN || opcode_service(packet->opcode) != SERVICE_UD)
		return CUT_MAD_NONE;
	start = packet_headers_length(packet->opcode);
	present = frame->captured > start ? min_u64(frame->captured - start, MAD_LENGTH) : 0;
	if (present <= CLASS_OFFSET)
		return CUT_MAD_UNKNOWN;
	if (packet->payload[CLASS_OFFSET] != CM_CLASS)
		return CUT_MAD_NONE;
	if (present >= ATTRIBUTE_END) {
		uint8_t mad[MAD_LENGTH] = { 0 };

		memcpy(mad, packet->payload, present);
		if (!cm_message_decode(head, mad, MAD_LENGTH))
			return CUT_MAD_KNOWN;
	}
	return CUT_MAD_CM;
}

/* What a frame still tells when the snap length has cut it short. */
#pragma once

#include "pcap/read/rdma_frame.h"

/* A GSO run can be taken apart only if it is whole. It has a UDP checksum, and NICs send none. */
bool frame_may_be_cut_run(const struct rdma_frame *frame);

/* Its opcode and first PSN are known, but not the rest of its headers, or not where it ends. */
static inline bool frame_is_vague(const struct rdma_frame *frame)
{
	return frame->form == FORM_HEADERS_CUT || frame_may_be_cut_run(frame);
}

static inline bool frame_has_opcode(const struct rdma_frame *frame)
{
	return frame->form == FORM_DECODED || frame->form == FORM_HEADERS_CUT;
}

enum cut_mad {
	CUT_MAD_NONE,	 /* it is whole, or no message of the CM's */
	CUT_MAD_UNKNOWN, /* not even its management class is there */
	CUT_MAD_CM,	 /* the CM's, of an unknown kind */
	CUT_MAD_KNOWN,	 /* `head` has its kind and transaction, and zeros for what is cut off */
};

enum cut_mad frame_cut_mad(const struct rdma_frame *frame, struct cm_message *head);

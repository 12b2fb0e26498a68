#pragma once

#include "pcap/flow/flows.h"
#include "provider/text/json.h"

/* The members that name a flow in the reports of check and replay. */
static inline void add_flow_ends(struct json *json, const struct flow *flow)
{
	json_string(json, "source", rdma_frame_address(flow->carrier, &flow->source).text);
	json_string(json, "destination",
		    rdma_frame_address(flow->carrier, &flow->destination).text);
	json_unsigned(json, "qp", flow->dest_qp);
}

#include "pcap/read/passed_over.h"

const struct passed_over_kind passed_over_kinds[PASSED_COUNT] = {
	[PASSED_NOT_RDMA] = { "not_rdma", "not RDMA" },
	[PASSED_SECOND_SIGHTING] = { "second_sighting", "seen already at another point" },
	[PASSED_LINK_TYPE] = { "unknown_link_type", "of an unknown link type" },
	[PASSED_TUNNEL] = { "unknown_tunnel", "in an unknown or encrypted tunnel" },
	[PASSED_FRAGMENT] = { "fragment", "in IP fragments" },
	[PASSED_CUT] = { "cut_before_bth", "cut short before the BTH" },
	[PASSED_OTHER_PORT] = { "other_port", "like RoCEv2 on another UDP port" },
};

/* Why a frame gives no packet. */
#pragma once

enum passed_over {
	PASSED_NOT_RDMA,
	PASSED_SECOND_SIGHTING,
	PASSED_LINK_TYPE,
	PASSED_TUNNEL,
	PASSED_FRAGMENT,
	PASSED_CUT,
	PASSED_OTHER_PORT,
	PASSED_COUNT,
};

struct passed_over_kind {
	const char *name; /* in JSON */
	const char *text; /* after a count */
};

extern const struct passed_over_kind passed_over_kinds[PASSED_COUNT];

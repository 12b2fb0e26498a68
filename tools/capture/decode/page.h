/* The HTML page. It streams records into a JSON array, which page.js arranges and draws. */
#pragma once

#include <stdio.h>

#include "pcap/check/checker.h"
#include "provider/text/complaint.h"
#include "provider/text/json.h"

#define MAX_PAGE_PACKETS 250000

struct page {
	FILE *file;
	struct json json; /* the array of records, in `file` */
	const char *path;
	uint64_t packets; /* offered, of which the first MAX_PAGE_PACKETS are shown */
	bool has_shape[1024];
};

/* These two return 0, or a negative errno with the complaint. `problem` may be empty. */
int page_open(struct page *page, const char *path, const char *capture,
	      struct complaint *complaint);
int page_close(struct page *page, const struct flows *flows, const char *problem,
	       struct complaint *complaint);

void page_add_packet(struct page *page, const struct flows *flows, const struct rdma_frame *frame,
		     const struct flow *flow, uint64_t origin);
/* `frame` is the one being checked. */
void page_add_finding(struct page *page, const struct finding *finding,
		      const struct rdma_frame *frame);

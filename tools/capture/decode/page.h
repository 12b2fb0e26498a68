/* The HTML page. It streams records into a JSON array, which the scripts in page/ draw. */
#pragma once

#include <stdio.h>

#include "pcap/check/checker.h"
#include "pcap/messages/messages.h"
#include "pcap/read/reader.h"
#include "provider/text/complaint.h"
#include "provider/text/json.h"

#define MAX_PAGE_PACKETS 250000
#define PAGE_SHAPES 1024

struct page {
	FILE *file;
	struct json json; /* the array of records, in `file` */
	const char *path;
	uint64_t packets;      /* offered, of which the first MAX_PAGE_PACKETS are shown */
	uint64_t origin;       /* the time of the capture's first packet */
	uint64_t last_frame;   /* that is shown */
	struct fields *shapes; /* for each kind of packet, the one that the others are told from */

	/* Of all that was offered. */
	uint64_t duration, operations, failures, bytes, losses, retransmissions;
	struct {
		uint64_t count, first_frame;
	} findings[RULE_COUNT];
};

/* These two return 0, or a negative errno with the complaint. */
int page_open(struct page *page, const char *path, const char *capture,
	      struct complaint *complaint);
int page_close(struct page *page, const struct flows *flows, const struct reader *reader,
	       struct complaint *complaint);

/* `operation` is the id of the packet's message, or 0. */
void page_add_packet(struct page *page, const struct flows *flows, const struct rdma_frame *frame,
		     const struct flow *flow, uint64_t operation);
void page_add_operation(struct page *page, const struct message *message);
void page_add_loss(struct page *page, const struct loss *loss);
/* `frame` is the one being checked. */
void page_add_finding(struct page *page, const struct finding *finding,
		      const struct rdma_frame *frame);

/* What the files of --strict share. Everything here needs the device's lock. */
#pragma once

#include <inttypes.h>

#include "provider/verbs/cq.h"
#include "provider/verbs/explain/wording.h"
#include "provider/verbs/qp.h"

/* X(constant, the name that users see, what the call site did, the fix). The names are a promise.
 */
/* clang-format off */
#define CHECKS(X) \
	X(BUFFER_CHANGED, "send-buffer-changed", "Posted", \
	  "Leave it alone until its completion is polled, or send it inline.") \
	X(MEMORY_UNMAPPED, "memory-unmapped", "Registered", \
	  "A NIC would use the old pages. Deregister memory before it is freed.") \
	X(CQ_TOO_SMALL, "cq-too-small", "Posted", \
	  "It overruns if they complete before the next poll. Make it larger.") \
	X(NEVER_DRAINS, "send-queue-never-drains", "Posted", \
	  "Signal at least one request in each queueful, and poll it.") \
	X(UNACKNOWLEDGED, "events-unacknowledged", "Created", \
	  "Destroying it would wait for ever. Acknowledge each event that is taken.") \
	X(DESTROY_BLOCKED, "destroy-blocked", "Called", NULL) \
	X(MISSED_WAKEUP, "missed-wakeup", "Armed", NULL) \
	X(DANGLING_WR_ID, "dangling-wr-id", "Posted", \
	  "Even an unsignalled request completes when it is flushed, so keep what its wr_id " \
	  "points at.") \
	X(STALE_REQUEST, "stale-request", "Posted", \
	  "Zero each request before filling it in, and set its next.") \
	X(FORK_SPLITS_PAGE, "fork-partial-page", "Registered", \
	  "Register whole pages that hold nothing else.")
/* clang-format on */

#define CHECK_CONSTANT(constant, name, deed, fix) CHECK_##constant,
enum check {
	CHECKS(CHECK_CONSTANT)
};
#undef CHECK_CONSTANT

enum {
	REMEMBERED_FINDINGS = 64,
	REMEMBERED_WRITES = 4096,
	REMEMBERED_POINTERS = 4096,
	RECENT_POSTS = 32,
};

struct strict {
	struct ledger *ledger;
	struct finding {
		enum check check;
		struct site site;
		uint64_t repeats;
	} findings[REMEMBERED_FINDINGS];
	unsigned int finding_count;

	struct list cqs;
	struct site post_site; /* of the post that is under way, once it is known */
	bool has_post_site;

	struct list read_watches; /* of all QPs */
	size_t watched_bytes;
	bool has_new_watch;
	bool is_comparing; /* so the access is ours, and no use of the memory */
	const struct work_request *being_recorded; /* at its post */
	/* What the device itself has written lately. Those before `sealed_writes` grow no more. */
	struct span {
		uint64_t start, end;
	} writes[REMEMBERED_WRITES];
	uint64_t write_count, sealed_writes;

	/* The wr_ids that were addresses of mapped memory when they were posted. */
	struct pointer {
		uint64_t wr_id;
		struct site site;
	} pointers[REMEMBERED_POINTERS];
};

/* Fails the run. It is printed the first time for each check and site, and counted after that. */
void report(struct device *device, enum check check, const struct site *site,
	    const struct line *line);

const struct site *post_site(struct strict *strict);

void buffers_watch(struct device *device, struct qp *qp);
void buffers_note_sent(struct device *device, struct qp *qp, const struct packet *packet);
void buffers_note_write(struct strict *strict, uint64_t address, uint64_t length);
/* These judge the watches that the program may now take to be over, and end them. */
void buffers_note_polled(struct device *device, struct qp *qp);
void buffers_note_reply(struct device *device, struct qp *qp); /* NULL for one to any QP */
void buffers_forget(struct device *device, struct qp *qp);

void queues_note_send(struct device *device, struct qp *qp);
void queues_note_full(struct device *device, const struct qp *qp);
void queues_note_receive(struct device *device, struct qp *qp);
void queues_check_events(struct device *device, const struct context *context);

void requests_note_id(struct strict *strict, uint64_t wr_id);
void requests_check_failed(struct device *device, const struct ibv_wc *wc);

/* For engine_config. */
void registration_note_access(struct engine *engine, const struct region *region,
			      const struct access *access, uint64_t address);
bool is_mapped(uint64_t address);

static inline struct strict_qp *strict_qp_of(const struct qp *qp)
{
	return &container_of(qp->owner, struct verbs_qp, object)->strict;
}

/* The running count of the send requests whose slots the program has got back. */
static inline uint32_t sends_polled(const struct qp *qp)
{
	return qp->sq.posted - (qp->attr.cap.max_send_wr - qp->sq.room);
}

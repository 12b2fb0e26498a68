/* What a request that is sent again must be like, and when it may come. */
#include "pcap/check/state.h"

#include <inttypes.h>

/* One odd retry may be a frame that was lost or repeated. So many, each NAKed anew, are not. */
#define CONVINCING_ROUNDS 3
#define LONGEST_ECHO MILLISECOND /* between a frame and a copy of it */
#define CLOCK_SLACK (20 * MICROSECOND)

/* A READ that is resumed must ask for the bytes that its PSN stands for. */
static void check_resumed_read(struct checker *checker, const struct flow *flow, uint64_t psn)
{
	const struct fetch *fetch = flow_fetch(flow, psn);
	uint64_t address = checker->frame->packet.address;
	uint64_t expected;

	if (!fetch || fetch->operation != OPERATION_READ || !fetch->length || fetch->vague_psns ||
	    frame_is_vague(checker->frame))
		return;
	expected = fetch->address + (psn - fetch->psn) * flow->mtu;
	if (address != expected)
		violation(checker, RULE_GO_BACK_N, say("a READ from 0x%" PRIx64, expected),
			  say("one from 0x%" PRIx64, address));
}

static void check_going_back(struct checker *checker, struct flow *flow, uint64_t psn)
{
	struct history *history = history_of(flow);

	if (!history->nak_psn || !history->awaits_retry)
		return;
	history->awaits_retry = false;
	if (history->wrong_retries &&
	    (psn != history->wrong_retry_psn ||
	     checker->frame->time < history->wrong_retry_time + LONGEST_ECHO))
		return;
	history->wrong_retry_time = checker->frame->time;
	if (!history->wrong_retries++) {
		history->wrong_retry_frame = checker->frame->number;
		history->wrong_retry_psn = psn;
		remark(checker, RULE_MISSING_FRAMES,
		       say("the NAK asked for PSN %u, and the retry shows from %u on",
			   wire_psn(history->nak_psn), wire_psn(psn)));
	}
	if (history->wrong_retries == CONVINCING_ROUNDS && !flow->sequence.has_gaps &&
	    sequence_sent(&flow->sequence, history->nak_psn))
		pair_violation(checker, flow, history->wrong_retry_frame, RULE_GO_BACK_N,
			       say("a retry from PSN %u", wire_psn(history->nak_psn)),
			       say("one from %u", wire_psn(history->wrong_retry_psn)));
}

/* The wait is timed from the copy before, since a sniffer may record the NAK late. */
static void check_rnr_wait(struct checker *checker, struct flow *flow, const struct sent *sent)
{
	struct history *history = history_of(flow);
	uint64_t now = checker->frame->time, waited = now - sent->time;
	/* Only a newer IPv4 ID tells a retry from a frame that was recorded twice. */
	bool is_resent = (int16_t)(checker->frame->envelope.ip_id - sent->ip_id) > 0;
	/* If the NAK was lost, the ACK timer brings the retry. */
	uint64_t due = min_u64(
		history->rnr_delay,
		timeout_delay(flow->ack_timeout ? flow->ack_timeout : checker->least_ack_timeout));
	/* A packet behind it, or a READ before it, could have caused a retry that is half seen. */
	bool is_alone = sent->psn + 1 == flow->sequence.next_psn && !flow->sequence.fetch_count &&
			(!history->rnr_msn || history->msn_psn == sent->psn);

	history->rnr_psn = 0;
	if (now < sent->time || waited + CLOCK_SLACK >= due / 2) {
		history->hasty_retries = 0;
		return;
	}
	history->hasty_retries++;
	if (!flow->sequence.has_gaps && !history->has_retries &&
	    ((is_resent && is_alone) || history->hasty_retries >= CONVINCING_ROUNDS))
		pair_violation(checker, flow, checker->frame->number, RULE_RNR_WAIT,
			       say("a wait of %" PRIu64 " us", history->rnr_delay / MICROSECOND),
			       say("%" PRIu64 " us", waited / MICROSECOND));
}

void check_retry(struct checker *checker, struct flow *flow, uint64_t psn)
{
	struct history *history = history_of(flow);
	const struct sent *earlier = &checker->flows.sighting.earlier;

	check_resumed_read(checker, flow, psn);
	check_going_back(checker, flow, psn);
	if (earlier->frame && psn == history->rnr_psn)
		check_rnr_wait(checker, flow, earlier);
	else if (psn <= flow->sequence.acked_psn)
		history->has_retries = true;
}

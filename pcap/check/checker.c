#include "pcap/check/state.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define USUAL_ACK_TIMEOUT 14 /* 67 ms: what the pingpongs and perftest set */

#define MAX_SUSPICIONS 1024

/* A violation, if requests and responses were rightly paired. Later frames may put that in doubt.
 */
struct suspicion {
	const struct flow *requests, *flow;
	uint64_t frame;
	enum rule rule;
	struct text expected, seen;
};

bool checker_init(struct checker *checker, void (*report)(struct checker *, const struct finding *))
{
	*checker = (struct checker){ .report = report, .least_ack_timeout = USUAL_ACK_TIMEOUT };
	checker->suspicions = calloc(MAX_SUSPICIONS, sizeof(struct suspicion));
	return flows_init(&checker->flows, sizeof(struct history)) && checker->suspicions;
}

void checker_release(struct checker *checker)
{
	free(checker->suspicions);
	flows_release(&checker->flows);
}

struct text say(const char *format, ...)
{
	struct text result;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(result.text, sizeof(result.text), format, arguments);
	va_end(arguments);
	return result;
}

void violation_at(struct checker *checker, uint64_t frame, enum rule rule, struct text expected,
		  struct text seen)
{
	struct finding finding = { rule, frame, checker->flow };

	memcpy(finding.expected, expected.text, sizeof(finding.expected));
	memcpy(finding.seen, seen.text, sizeof(finding.seen));
	checker->counts[rule]++;
	checker->report(checker, &finding);
}

void violation(struct checker *checker, enum rule rule, struct text expected, struct text seen)
{
	const struct flow *flow = checker->flow;

	if (flow && flow->has_peers_mtu)
		pair_violation(checker, flow, checker->frame->number, rule, expected, seen);
	else
		violation_at(checker, checker->frame->number, rule, expected, seen);
}

void remark(struct checker *checker, enum rule rule, struct text seen)
{
	violation_at(checker, checker->frame->number, rule, (struct text){ "" }, seen);
}

static void settle_suspicions(struct checker *checker)
{
	const struct flow *current = checker->flow, *judged = NULL;
	bool is_sure = false;

	for (unsigned int i = 0; i < checker->suspicion_count; i++) {
		const struct suspicion *held = &checker->suspicions[i];

		if (held->requests != judged)
			is_sure = flows_is_surely_paired(&checker->flows, held->requests);
		judged = held->requests;
		checker->flow = held->flow;
		if (is_sure)
			violation_at(checker, held->frame, held->rule, held->expected, held->seen);
		else
			violation_at(checker, held->frame, RULE_ONE_DIRECTION, (struct text){ "" },
				     say("several QPs use these PSNs, so %s is not judged",
					 rules[held->rule].name));
	}
	checker->suspicion_count = 0;
	checker->flow = current;
}

void pair_violation(struct checker *checker, const struct flow *requests, uint64_t frame,
		    enum rule rule, struct text expected, struct text seen)
{
	if (requests->is_announced) {
		violation_at(checker, frame, rule, expected, seen);
		return;
	}
	if (checker->suspicion_count == MAX_SUSPICIONS)
		settle_suspicions(checker);
	checker->suspicions[checker->suspicion_count++] =
		(struct suspicion){ requests, checker->flow, frame, rule, expected, seen };
}

const struct flow *checker_add(struct checker *checker, const struct rdma_frame *frame)
{
	enum service service = opcode_service(frame->packet.opcode);
	struct flow *flow;

	checker->frame = frame;
	checker->flow = NULL;
	checker->flows.sighting = (struct sighting){ 0 };
	if (!check_packet(checker) || service == SERVICE_CNP)
		return NULL;
	if (service == SERVICE_UD) {
		if (frame->packet.dest_qp == GSI_QPN)
			check_cm(checker);
		return NULL;
	}
	checker->flow = flow = flows_add(&checker->flows, frame);
	if (!flow)
		remark(checker, RULE_TOO_MANY_FLOWS, say("more than %d", MAX_FLOWS));
	else if (packet_has(&frame->packet, IS_RESPONSE))
		check_response(checker, flow);
	else
		check_request(checker, flow);
	return flow;
}

void checker_finish(struct checker *checker)
{
	flows_finish(&checker->flows);
	settle_suspicions(checker);
	list_for_each(node, &checker->flows.all) {
		const struct flow *flow = container_of(node, struct flow, link);
		const struct flow *peer = flow->peer;

		checker->flow = flow;
		if (flow->has_requests && flow->service != SERVICE_UC &&
		    !(peer && peer->has_responses))
			violation_at(checker, flow->first_frame, RULE_ONE_DIRECTION,
				     (struct text){ "" },
				     say("no response was found for its requests"));
		else if (flow->has_responses && !(peer && peer->has_requests))
			violation_at(checker, flow->first_frame, RULE_ONE_DIRECTION,
				     (struct text){ "" },
				     say("no request was found for its responses"));
	}
}

uint64_t checker_count(const struct checker *checker, enum finding_class class)
{
	uint64_t count = 0;

	for (int rule = 0; rule < RULE_COUNT; rule++)
		count += rules[rule].class == class ? checker->counts[rule] : 0;
	return count;
}

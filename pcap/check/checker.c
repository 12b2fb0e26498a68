#include "pcap/check/state.h"

#include <stdarg.h>
#include <stdio.h>

bool checker_init(struct checker *checker, void (*report)(struct checker *, const struct finding *))
{
	*checker = (struct checker){ .report = report };
	return flows_init(&checker->flows, sizeof(struct history));
}

void checker_release(struct checker *checker)
{
	list_for_each(node, &checker->flows.all)
		history_forget(history_of(container_of(node, struct flow, link)));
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
	violation_at(checker, checker->frame->number, rule, expected, seen);
}

void remark(struct checker *checker, enum rule rule, struct text seen)
{
	violation(checker, rule, (struct text){ "" }, seen);
}

void pair_violation(struct checker *checker, const struct flow *requests, uint64_t frame,
		    enum rule rule, struct text expected, struct text seen)
{
	if (flows_is_surely_paired(&checker->flows, requests))
		violation_at(checker, frame, rule, expected, seen);
	else
		violation_at(
			checker, frame, RULE_ONE_DIRECTION, (struct text){ "" },
			say("several QPs use these PSNs, so %s is not judged", rules[rule].name));
}

const struct flow *checker_add(struct checker *checker, const struct rdma_frame *frame)
{
	enum service service = opcode_service(frame->packet.opcode);
	struct flow *flow;

	checker->frame = frame;
	checker->flow = NULL;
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
	list_for_each(node, &checker->flows.all) {
		const struct flow *flow = container_of(node, struct flow, link);
		const struct flow *peer = flow->peer;

		checker->flow = flow;
		check_pending_retry(checker, flow);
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

#include "tests/replay/outcome.h"

#include <inttypes.h>
#include <stdio.h>

#include "tests/support/suite.h"

static struct outcome outcome;

static void note(struct replay *replay, const struct difference *difference)
{
	size_t used = strlen(outcome.found);

	snprintf(outcome.found + used, sizeof(outcome.found) - used, "%s%" PRIu64 " %s",
		 used ? ", " : "", difference->frame, difference->field);
}

struct outcome replay_trace(struct trace *trace)
{
	struct replay replay;

	outcome = (struct outcome){ 0 };
	CHECK(replay_init(&replay, note));
	for (size_t i = 0; i < trace->count; i++) {
		trace->records[i]->frame.number = i + 1;
		replay_add(&replay, &trace->records[i]->frame);
	}
	replay_finish(&replay);
	outcome.compared = replay.compared;
	outcome.differences = replay.differences;
	memcpy(outcome.freedoms, replay.freedoms, sizeof(outcome.freedoms));
	list_for_each(node, &replay.flows.all)
		for (int gap = 0; gap < GAP_COUNT; gap++)
			if (replay_tally(container_of(node, struct flow, link))->gap_frames[gap])
				outcome.gaps |= BIT(gap);
	replay_release(&replay);
	trace_release(trace);
	records_release();
	return outcome;
}

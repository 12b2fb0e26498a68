#include "tests/pcap/trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "transport/link/simulated.h"
#include "transport/wire/bytes.h"

static struct trace all_records;

static void *need(void *memory)
{
	if (!memory)
		abort();
	return memory;
}

struct record *record_copy(const struct rdma_frame *frame)
{
	struct record *record = need(calloc(1, sizeof(*record)));

	if (frame->captured > sizeof(record->bytes))
		abort();
	record->frame = *frame;
	record->frame.headers = memcpy(record->headers, frame->headers, frame->headers_length);
	record->frame.bytes = memcpy(record->bytes, frame->bytes, frame->captured);
	rdma_frame_decode(&record->frame);
	trace_insert(&all_records, all_records.count + 1, record);
	return record;
}

void records_release(void)
{
	for (size_t i = 0; i < all_records.count; i++)
		free(all_records.records[i]);
	trace_release(&all_records);
}

void record_seal(struct record *record)
{
	uint32_t icrc = htole32(rdma_frame_icrc(&record->frame));

	memcpy(record->bytes + record->frame.length - ICRC_LENGTH, &icrc, sizeof(icrc));
	rdma_frame_decode(&record->frame);
}

void record_resize(struct record *record, size_t length)
{
	struct rdma_frame *frame = &record->frame;

	frame->length = frame->captured = length;
	store16(record->headers + 2, (uint16_t)(frame->headers_length + length));
	store16(record->headers + frame->headers_length - 4, (uint16_t)(UDP_LENGTH + length));
	record_seal(record);
}

void record_encode(struct record *record)
{
	uint8_t *payload = packet_encode(&record->frame.packet, record->bytes);

	if (record->frame.is_cm)
		cm_message_encode(&record->frame.cm, payload);
	record_resize(record, packet_length(&record->frame.packet) + ICRC_LENGTH);
}

void trace_load(struct trace *trace, const char *path)
{
	const struct rdma_frame *frame;
	struct reader reader;

	if (reader_open(&reader, path, ROCE_PORT))
		while ((frame = reader_next(&reader)))
			trace_insert(trace, trace->count + 1, record_copy(frame));
	reader_close(&reader);
	if (!trace->count) {
		fprintf(stderr, "%s has no RDMA: %s\n", path, reader.problem);
		abort();
	}
}

void trace_insert(struct trace *trace, size_t number, struct record *record)
{
	if (trace->count == trace->room) {
		trace->room = 2 * trace->room + 16;
		trace->records = need(reallocarray(trace->records, trace->room, sizeof(void *)));
	}
	for (size_t i = trace->count++; i >= number; i--)
		trace->records[i] = trace->records[i - 1];
	trace->records[number - 1] = record;
}

void trace_remove(struct trace *trace, size_t number)
{
	for (size_t i = number; i < trace->count; i++)
		trace->records[i - 1] = trace->records[i];
	trace->count--;
}

void trace_release(struct trace *trace)
{
	free(trace->records);
	*trace = (struct trace){ 0 };
}

struct judge {
	struct checker checker;
	struct verdict verdict;
};

static void note(struct checker *checker, const struct finding *finding)
{
	struct verdict *verdict = &container_of(checker, struct judge, checker)->verdict;

	if (!verdict->counts[finding->rule]++)
		verdict->first_frames[finding->rule] = finding->frame;
	if (rules[finding->rule].class == CLASS_VIOLATION && !verdict->violations++)
		snprintf(verdict->first_violation, sizeof(verdict->first_violation),
			 "%s in frame %" PRIu64 ": expected %s, seen %s", rules[finding->rule].name,
			 finding->frame, finding->expected, finding->seen);
}

static bool strikes(uint64_t *random, unsigned int percent)
{
	return simulated_random(random) % 100 < percent;
}

static struct verdict judge(const struct trace *trace, size_t snap_length, bool has_own_times)
{
	struct judge judge = { 0 };
	uint64_t now = 0;

	if (!checker_init(&judge.checker, note))
		abort();
	if (trace->least_ack_timeout)
		judge.checker.least_ack_timeout = trace->least_ack_timeout;
	for (size_t i = 0; i < trace->count; i++) {
		struct rdma_frame frame = trace->records[i]->frame;

		frame.number = i + 1;
		frame.time = now = has_own_times ? frame.time : max_u64(now, frame.time);
		if (frame.captured > snap_length) {
			frame.captured = snap_length;
			rdma_frame_decode(&frame);
		}
		checker_add(&judge.checker, &frame);
	}
	checker_finish(&judge.checker);
	checker_release(&judge.checker);
	return judge.verdict;
}

struct verdict trace_judge(const struct trace *trace)
{
	return judge(trace, SIZE_MAX, true);
}

static void swap_some(struct trace *trace, uint64_t *random, unsigned int percent)
{
	for (size_t i = 0; i < trace->count; i++) {
		size_t other = i + 1 + simulated_random(random) % 3;
		struct record *record = trace->records[i];

		if (other < trace->count && strikes(random, percent)) {
			trace->records[i] = trace->records[other];
			trace->records[other] = record;
		}
	}
}

struct verdict trace_judge_badly_captured(const struct trace *trace, uint64_t seed)
{
	static const unsigned int rates[] = { 0, 2, 10, 30 };
	uint64_t *random = &seed, draw = simulated_random(random);
	unsigned int loss = rates[draw & 3], repeats = rates[draw >> 2 & 3],
		     swaps = rates[draw >> 4 & 3];
	size_t first = strikes(random, 30) ? simulated_random(random) % (trace->count + 1) : 0;
	size_t snap_length = strikes(random, 15) ? simulated_random(random) % 100 : SIZE_MAX;
	bool is_one_way = strikes(random, 10);
	struct trace seen = { .least_ack_timeout = trace->least_ack_timeout };
	struct verdict verdict;

	for (size_t i = first; i < trace->count; i++) {
		struct record *record = trace->records[i];

		if (strikes(random, loss) ||
		    (is_one_way && !address_equal(&record->frame.envelope.source,
						  &trace->records[first]->frame.envelope.source)))
			continue;
		trace_insert(&seen, seen.count + 1, record);
		if (strikes(random, repeats))
			trace_insert(&seen, seen.count + 1, record);
	}
	swap_some(&seen, random, swaps);
	verdict = judge(&seen, snap_length, strikes(random, 50));
	trace_release(&seen);
	return verdict;
}

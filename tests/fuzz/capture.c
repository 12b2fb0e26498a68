/* Any file, through the reader to the checker, the gatherer of messages and the replay. */
#include <sys/mman.h>
#include <unistd.h>

#include "pcap/check/checker.h"
#include "pcap/messages/messages.h"
#include "pcap/read/reader.h"
#include "pcap/replay/replay.h"
#include "tests/fuzz/input.h"

static void on_finding(struct checker *checker, const struct finding *finding)
{
	REQUIRE(finding->rule < RULE_COUNT && finding->seen[0]);
}

static void on_message(struct messages *messages, const struct message *message)
{
	REQUIRE(message->operation && message->first_frame);
}

static void on_difference(struct replay *replay, const struct difference *difference)
{
	REQUIRE(difference->field);
}

static void read_all(struct reader *reader)
{
	const struct rdma_frame *next;
	struct checker checker;
	struct messages messages;
	struct replay replay;

	REQUIRE(checker_init(&checker, on_finding) && messages_init(&messages, on_message) &&
		replay_init(&replay, on_difference));
	while ((next = reader_next(reader))) {
		struct rdma_frame frame = *next;

		/* No mutation would get past the ICRC. */
		if (frame.icrc == ICRC_BAD && frame.time % 16)
			frame.icrc = ICRC_GOOD;
		checker_add(&checker, &frame);
		messages_add(&messages, &frame, &checker.flows.sighting);
		replay_add(&replay, &frame);
	}
	checker_finish(&checker);
	messages_finish(&messages);
	replay_finish(&replay);
	replay_release(&replay);
	checker_release(&checker);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	int fd = memfd_create("capture", 0);
	struct reader reader;
	char path[32];

	REQUIRE(write(fd, bytes, length) == (ssize_t)length);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (reader_open(&reader, path, ROCE_PORT)) {
		read_all(&reader);
		reader_close(&reader);
	}
	close(fd);
	return 0;
}

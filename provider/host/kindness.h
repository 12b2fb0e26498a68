/* What uroce does for careless programs, and hardware does not. Each is on unless turned off. */
#pragma once

/* X(identifier, the name that users give). docs/behaviour.md describes them. */
#define KINDNESSES(X) \
	X(LATE_LISTENER, "late-listener") \
	X(CLOSED_CHANNEL, "closed-channel") \
	X(LAST_ACK, "last-ack") \
	X(LAST_DREQ, "last-dreq")

#define KINDNESS_ENUMERATOR(identifier, name) KINDNESS_##identifier,
enum kindness {
	KINDNESSES(KINDNESS_ENUMERATOR) KINDNESS_COUNT
};
#undef KINDNESS_ENUMERATOR

/* Goes in front of a note that the preload or the agent prints. The provider's has it added. */
#define KINDNESS_NOTE "strict: note: "

/* Ends a note. Its argument is kindness_name(). */
#define KINDNESS_ADVICE " To see what hardware does, run with --no-kindness %s."

const char *kindness_name(enum kindness kindness);

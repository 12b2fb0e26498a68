/* Plays one script against the device. */
#pragma once

#include "tools/conform/cable.h"
#include "tools/conform/remote.h"
#include "tools/conform/script/parse.h"
#include "tools/report/junit.h"

struct bench {
	struct cable cable;
	struct remote remote;
	uint64_t patience;    /* how long to wait for what must come */
	unsigned int scripts; /* played so far */
};

struct verdict {
	enum junit_outcome outcome;
	const struct step *step; /* that failed; NULL if something was left over at the end */
	struct complaint reason;
	bool lost_driver;
};

void play_script(struct bench *bench, const struct script *script, struct verdict *verdict);

#include "provider/preload/explanations.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "provider/ipc/agent_client.h"
#include "provider/os/output.h"
#include "provider/preload/channels.h"
#include "transport/base/address.h"
#include "transport/base/hash.h"
#include "transport/base/util.h"

#define REMEMBERED_REPEATS 64

/* Without a lock, which a fork or a signal handler could find held. */
static struct repeat {
	_Atomic uint64_t signature;
	atomic_ulong count;
	atomic_int pid; /* that printed it; set last */
	char gist[120];
} repeats[REMEMBERED_REPEATS];

/* Two explanations are alike if they differ only in their numbers. */
static uint64_t add_words(uint64_t hash, const char *text)
{
	for (; *text; text++)
		if (!isdigit((unsigned char)*text))
			hash = hash_bytes(hash, text, 1);
	return hash;
}

static bool counts_as_repeat(const char *what, const char *why)
{
	uint64_t signature = add_words(add_words((uint64_t)getpid() << 8, what), why) | 1;
	const char *end = strstr(what, ". ");

	for (struct repeat *repeat = repeats; repeat < repeats + REMEMBERED_REPEATS; repeat++) {
		uint64_t found = 0;

		if (atomic_compare_exchange_strong(&repeat->signature, &found, signature)) {
			memcpy(repeat->gist, what,
			       min_u64(end ? (size_t)(end - what) : strlen(what),
				       sizeof(repeat->gist) - 1));
			repeat->pid = getpid();
			return false;
		}
		if (found == signature) {
			repeat->count++;
			return true;
		}
	}
	return false;
}

__attribute__((destructor)) static void sum_up_repeats(void)
{
	for (struct repeat *repeat = repeats; repeat < repeats + REMEMBERED_REPEATS; repeat++) {
		char count[48];

		if (!repeat->count || repeat->pid != getpid())
			continue;
		snprintf(count, sizeof(count),
			 "%lu more like this: ", (unsigned long)repeat->count);
		output_say("%s%s", count, repeat->gist);
	}
	output_flush();
}

static bool copy_note(const struct board_slot *slot, const struct cm_explanation *explanation,
		      struct board_note *found)
{
	for (int tries = 0; tries < 100; tries++) {
		unsigned int version = atomic_load(&slot->notes_version);

		found->time = 0;
		for (const struct board_note *note = slot->notes; note < slot->notes + SLOT_NOTES;
		     note++)
			if (note->dest_qp == explanation->request &&
			    note->cause == explanation->peer_is_active &&
			    address_equal(&note->source, &explanation->source))
				*found = *note;
		if (!(version & 1) && version == atomic_load(&slot->notes_version))
			return found->time;
	}
	return false;
}

/* It is asked from here, since two agents that waited for each other would both stand still. */
static void ask_peer(const struct cm_explanation *explanation, struct complaint *why)
{
	struct agent_session session;
	struct board_note note;

	if (agent_visit(&explanation->peer, channel_settings()->port, &session))
		return;
	if (copy_note(&session.board->slots[0], explanation, &note)) {
		complain(why, 0, " The peer");
		if (note.pid)
			complaint_add(why, " (pid %d)", note.pid);
		complaint_add(why, " says: %.*s", (int)sizeof(note.text), note.text);
	}
	agent_leave(&session);
}

void explanation_print(const struct cm_explanation *explanation)
{
	struct complaint why;
	int cancellation;

	if (!explanation->what.text[0])
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	why = explanation->why;
	if (explanation->request)
		ask_peer(explanation, &why);
	if (!counts_as_repeat(explanation->what.text, why.text))
		output_say("%s%s", explanation->what.text, why.text);
	pthread_setcancelstate(cancellation, NULL);
}

#include "provider/verbs/faults/state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "provider/os/clock.h"
#include "provider/os/output.h"

#define PAUSE (100 * MICROSECOND)
#define LOSING_ACTIONS (BIT(ACTION_DROP) | BIT(ACTION_CORRUPT))

bool faults_fail_verbs;

/* The counts outlast a device, since programs close it and open it again. */
static struct rulebook book;
static uint64_t down_until;
static bool is_quiet;

void faults_load(void)
{
	static struct settings settings;
	int saved_errno = errno;
	int error = 0;

	if (!settings_from_environment(&settings) && *settings.ledger)
		error = rulebook_open(&book, settings.ledger, program_invocation_short_name);
	if (error && !settings.quiet)
		output_say("no --fault rule applies to pid %d, whose run has ended (%s: %s).",
			   getpid(), settings.ledger, strerror(-error));
	is_quiet = settings.quiet;
	book.began = clock_now();
	faults_fail_verbs = book.actions & BIT(ACTION_FAIL);
	errno = saved_errno;
}

void faults_announce(const struct booked_rule *booked, const char *format, ...)
{
	static atomic_bool has_spoken[MAX_RULES];
	struct line line = { 0 };
	va_list arguments;
	char deed[256];

	if (is_quiet || atomic_exchange(&has_spoken[booked - book.rules], true))
		return;
	va_start(arguments, format);
	vsnprintf(deed, sizeof(deed), format, arguments);
	va_end(arguments);
	line_add(&line, "uroce: %s. The rule '%s' caused this.", deed, booked->text);
	line_say(&line);
}

int faults_ask_verb(const char *verb)
{
	const struct booked_rule *booked = rulebook_ask(
		&book, ACTION_FAIL, &(struct occasion){ .now = clock_now(), .verb = verb });
	int error;

	if (!booked)
		return 0;
	error = (int)booked->rule.values[KEY_ERRNO];
	faults_announce(booked, "%s failed: %s (%d)", verb, strerror(error), error);
	return errno = error;
}

int faults_attach(struct device *device)
{
	struct faults *faults;

	if (!(book.actions & ~BIT(ACTION_FAIL)))
		return 0;
	faults = calloc(1, sizeof(*faults));
	if (!faults)
		return -ENOMEM;
	faults->network.ops = &faulty_network_ops;
	faults->device = device;
	faults->book = &book;
	faults->is_down = down_until;
	faults->up_at = down_until ? down_until : NEVER;
	faults->port_due = NEVER;
	fault_queue_init(&faults->queue);
	for (unsigned int i = 0; i < book.count; i++)
		faults->loses_inbound |= BIT(book.rules[i].rule.action) & LOSING_ACTIONS &&
					 book.rules[i].rule.values[KEY_DIR] & DIRECTION_RX;
	device->faults = faults;
	return 0;
}

struct network *faults_network(const struct device *device)
{
	return &device->faults->network;
}

void faults_detach(struct device *device)
{
	if (!device->faults)
		return;
	faults_leave(device);
	fault_queue_clear(&device->faults->queue);
	free(device->faults);
	device->faults = NULL;
}

void faults_opened(struct device *device)
{
	device->faults->port_due = 0;
	progress_transmit(device);
}

void faults_tick(struct device *device, uint64_t now)
{
	if (device->state != DEVICE_WORKING)
		return;
	if (device->faults->port_due <= now)
		port_tick(device->faults, now);
	packets_release(device->faults, now);
}

uint64_t faults_deadline(const struct device *device)
{
	const struct faults *faults = device->faults;

	return min_u64(faults->port_due, faults->is_paused ? device->neighbours.now + PAUSE
							   : fault_queue_deadline(&faults->queue));
}

void faults_leave(struct device *device)
{
	struct faults *faults = device->faults;

	if (device->state != DEVICE_WORKING)
		return;
	for (uint32_t i = 0; i < device->engine.qps.size; i++)
		if (device->engine.qps.cells[i])
			faults_forget_qp(device, device->engine.qps.cells[i]->id);
	packets_release(faults, NEVER);
	udp_flush(device->link);
	down_until = faults->is_down ? faults->up_at : 0;
	if (faults->is_down)
		book.ledger->port_down_until = 0;
}

void faults_note_qp(struct device *device, const struct qp *qp)
{
	*record_of(device->faults, qp_number(qp)) =
		(struct qp_record){ ++device->faults->qp_count };
}

static bool can_cause_silence(const struct rule *rule)
{
	return BIT(rule->action) & (LOSING_ACTIONS | BIT(ACTION_DELAY) | BIT(ACTION_DOWN));
}

void faults_word(struct line *line, const struct device *device, const struct fault *fault)
{
	bool is_silence = fault->cause == CAUSE_TIMEOUT || fault->cause == CAUSE_SEQUENCE_NAK ||
			  fault->cause == CAUSE_RESPONSE_GAP;

	if (fault->cause == CAUSE_INJECTED)
		line_add(line, " The rule is '%s'.", fault->field);
	for (unsigned int i = 0; is_silence && i < book.count; i++) {
		uint64_t fired = book.rules[i].record->fired;

		if (fired && can_cause_silence(&book.rules[i].rule))
			line_add(line, " The rule '%s' has fired %" PRIu64 " time%s.",
				 book.rules[i].text, fired, plural(fired));
	}
}

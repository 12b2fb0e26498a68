#include "tools/uroce/run_report.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "provider/text/json.h"
#include "tools/report/junit.h"
#include "tools/uroce/rules.h"
#include "transport/base/util.h"

struct entry {
	char text[RECORD_SIZE];
	const char *check, *message;
	bool is_note;
};

/* The program can write to the ledger, so nothing in it is trusted to end. */
static bool read_entry(const struct ledger *ledger, unsigned int index, struct entry *entry)
{
	char *colon;

	if (!ledger->records[index].is_written)
		return false;
	snprintf(entry->text, RECORD_SIZE, "%.*s", RECORD_SIZE - 1, ledger->records[index].text);
	colon = strstr(entry->text, ": ");
	if (!colon)
		return false;
	*colon = '\0';
	entry->check = entry->text;
	entry->message = colon + 2;
	entry->is_note = !strcmp(entry->check, "note");
	return true;
}

static int cannot_write(const char *path, struct complaint *complaint)
{
	return complain(complaint, -EIO, "cannot write %.200s: %s", path, strerror(errno));
}

static int exit_status(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static int write_junit(const char *path, const struct ledger *ledger, int status,
		       struct complaint *complaint)
{
	char text[RECORD_SIZE + 16];
	struct junit junit;
	struct entry entry;
	int error = junit_open(&junit, path, "uroce run", complaint);

	if (error)
		return error;
	snprintf(text, sizeof(text), "exit status %d", exit_status(status));
	junit_add(&junit, "program", status ? JUNIT_FAILED : JUNIT_PASSED, text, text);
	snprintf(text, sizeof(text), "findings, with repeats: %" PRIu64, ledger->findings);
	if (ledger->findings)
		junit_add(&junit, "strict", JUNIT_FAILED, text, text);
	for (unsigned int i = 0; i < MAX_RECORDS; i++) {
		if (!read_entry(ledger, i, &entry))
			continue;
		snprintf(text, sizeof(text), "%s #%u", entry.check, i + 1);
		junit_add(&junit, text, entry.is_note ? JUNIT_PASSED : JUNIT_FAILED, entry.message,
			  entry.message);
	}
	for (unsigned int i = 0; i < min_u64(ledger->rule_count, MAX_RULES); i++) {
		const struct ledger_rule *rule = &ledger->rules[i];

		snprintf(text, sizeof(text), "matched %" PRIu64 ", fired %" PRIu64, rule->matched,
			 rule->fired);
		junit_add(&junit, rule->text, rule_is_unmet(rule) ? JUNIT_FAILED : JUNIT_PASSED,
			  text, text);
	}
	return junit_close(&junit, complaint);
}

static void put_entries(struct json *json, const struct ledger *ledger, bool notes)
{
	struct entry entry;

	json_begin_array(json, notes ? "notes" : "findings");
	for (unsigned int i = 0; i < MAX_RECORDS; i++) {
		if (!read_entry(ledger, i, &entry) || entry.is_note != notes)
			continue;
		json_begin_object(json, NULL);
		if (!notes)
			json_string(json, "check", entry.check);
		json_string(json, "message", entry.message);
		json_end(json);
	}
	json_end(json);
}

static void put_rules(struct json *json, const struct ledger *ledger)
{
	json_begin_array(json, "rules");
	for (unsigned int i = 0; i < min_u64(ledger->rule_count, MAX_RULES); i++) {
		json_begin_object(json, NULL);
		json_string(json, "rule", ledger->rules[i].text);
		json_unsigned(json, "matched", ledger->rules[i].matched);
		json_unsigned(json, "fired", ledger->rules[i].fired);
		json_bool(json, "passed", !rule_is_unmet(&ledger->rules[i]));
		json_end(json);
	}
	json_end(json);
}

static int write_json(const char *path, const struct ledger *ledger, int status,
		      struct complaint *complaint)
{
	struct json json = { .file = fopen(path, "we"), .is_spaced = true };
	char seed[24];
	int failed;

	if (!json.file)
		return cannot_write(path, complaint);
	/* As text, since many readers round a number of 64 bits. */
	snprintf(seed, sizeof(seed), "%" PRIu64, ledger->seed);
	json_begin_object(&json, NULL);
	json_break_lines(&json);
	json_bool(&json, "passed", !status && !ledger->findings && !rules_are_unmet(ledger));
	json_signed(&json, "program_status", exit_status(status));
	json_string(&json, "seed", seed);
	json_unsigned(&json, "finding_count", ledger->findings);
	put_entries(&json, ledger, false);
	put_entries(&json, ledger, true);
	put_rules(&json, ledger);
	json_end(&json);
	failed = ferror(json.file);
	return fclose(json.file) || failed ? cannot_write(path, complaint) : 0;
}

int run_report_start(const char *path, struct complaint *complaint)
{
	FILE *file = fopen(path, "we");

	return !file || fclose(file) ? cannot_write(path, complaint) : 0;
}

int run_report_write(const char *path, const struct ledger *ledger, int status,
		     struct complaint *complaint)
{
	const char *suffix = strrchr(path, '.');

	return (suffix && !strcasecmp(suffix, ".xml") ? write_junit : write_json)(
		path, ledger, status, complaint);
}

#include "tools/uroce/supervisor.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "provider/ipc/ledger.h"
#include "tools/uroce/command.h"
#include "tools/uroce/private_dir.h"
#include "tools/uroce/rules.h"
#include "tools/uroce/run_report.h"

int supervisor_prepare(struct options *options, enum user user, const struct ledger *ledger,
		       struct complaint *complaint)
{
	char *path = options->settings.ledger;
	char folder[PRIVATE_DIR_SIZE];
	int error;

	if (!ledger->rule_count && !options->settings.strict && !options->report)
		return 0;
	error = options->report ? run_report_start(options->report, complaint) : 0;
	if (error)
		return error;
	error = private_dir_find(folder);
	if (!error) {
		snprintf(path, sizeof(options->settings.ledger), "%s/" LEDGER_PREFIX "%016" PRIx64,
			 folder, fresh_secret());
		leftovers_lease(folder, basename(path), user);
		error = ledger_create(path, ledger);
	}
	if (error)
		complain(complaint, error, "cannot write the run's ledger: %s; make room in /tmp",
			 strerror(-error));
	return error;
}

/* Job control stops and continues the supervisor together with the program. */
static void choose_signals(sigset_t *signals)
{
	sigfillset(signals);
	sigdelset(signals, SIGTSTP);
	sigdelset(signals, SIGTTIN);
	sigdelset(signals, SIGTTOU);
}

/* What the terminal sends has reached the child too, but for a hangup to a session's leader. */
static bool is_for_child(const siginfo_t *signal)
{
	return signal->si_signo != SIGCHLD &&
	       (signal->si_code != SI_KERNEL ||
		(signal->si_signo != SIGINT && signal->si_signo != SIGQUIT &&
		 signal->si_signo != SIGWINCH));
}

static int await_child(pid_t child, const sigset_t *signals)
{
	siginfo_t signal;
	int status = 0;

	while (!waitpid(child, &status, WNOHANG))
		if (sigwaitinfo(signals, &signal) > 0 && is_for_child(&signal))
			kill(child, signal.si_signo);
	return status;
}

_Noreturn static void die_by(int number)
{
	sigset_t only;

	/* The program's core is the one that matters. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	_exit(128 + number);
}

_Noreturn static void conclude(const struct options *options, struct ledger *ledger, int status)
{
	uint64_t findings = ledger->findings;
	bool is_unmet = rules_are_unmet(ledger);
	int verdict = findings || is_unmet;
	struct complaint complaint;

	unlink(options->settings.ledger);
	rules_report(options, ledger, status || verdict);
	if (status && ledger->reorderings && !options->settings.quiet)
		fprintf(stderr,
			"uroce: --strict let one QP overtake another %" PRIu64
			" time%s, as a NIC may, with --seed %" PRIu64 ".\n",
			ledger->reorderings, plural(ledger->reorderings), ledger->seed);
	if (is_unmet)
		fputs("uroce: a rule with must=fire never fired, so the run fails.\n", stderr);
	if (findings)
		fprintf(stderr, "uroce: --strict made %" PRIu64 " finding%s, so the run fails.\n",
			findings, plural(findings));
	if (options->report && run_report_write(options->report, ledger, status, &complaint)) {
		print_complaint(&complaint);
		verdict = EXIT_OWN_FAILURE;
	}
	if (WIFSIGNALED(status))
		die_by(WTERMSIG(status));
	exit(WEXITSTATUS(status) ? WEXITSTATUS(status) : verdict);
}

int supervise(const struct options *options, struct complaint *complaint)
{
	struct sigaction on_child;
	sigset_t signals, before;
	pid_t parent = getpid();
	struct ledger *ledger;
	pid_t child;
	int error = ledger_open(options->settings.ledger, &ledger);

	if (error)
		return complain(complaint, error, "cannot read the run's ledger: %s",
				strerror(-error));
	choose_signals(&signals);
	sigprocmask(SIG_BLOCK, &signals, &before);
	/* If it came to us ignored, the child's status would be thrown away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &on_child);
	child = fork();
	if (child < 0)
		return complain(complaint, -errno, "cannot start a process: %s", strerror(errno));
	if (child)
		conclude(options, ledger, await_child(child, &signals));
	/* SIGKILL cannot be passed on by hand. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		raise(SIGKILL);
	sigaction(SIGCHLD, &on_child, NULL);
	sigprocmask(SIG_SETMASK, &before, NULL);
	ledger_close(ledger);
	return 0;
}

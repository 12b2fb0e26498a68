/* An agent serves one user, whatever a user namespace calls that user. */
#include <sched.h>

#include "provider/ipc/agent_name.h"
#include "provider/ipc/message.h"
#include "tests/agent/fixture.h"

#define OTHER_USER 4242

/* Returns the errno that `act` gave in a child. */
static int as_user(uid_t user, int (*act)(const struct settings *), const struct settings *settings)
{
	pid_t child;

	if (geteuid())
		suite_skip("only root can be two users");
	child = fork();
	if (!child)
		_exit(setuid(user) ? ENOSYS : -act(settings));
	return exit_status_of(child);
}

static int try_to_join(const struct settings *settings)
{
	struct complaint complaint;
	struct member member;
	int error = agent_join(settings, &member.session, &member.grant, &complaint);

	return error && !strstr(complaint.text, "the uroce of user 0") ? -EBADMSG : error;
}

static int try_to_visit(const struct settings *settings)
{
	struct agent_session session;

	return agent_visit(&settings->addresses[0], settings->port, &session);
}

/* Leaves out the client's own check, so that the agent's is what answers. */
static int greet_unchecked(const struct settings *settings)
{
	struct request hello = { .hello = { PROTOCOL_VERSION, ROLE_VISITOR, 1 } };
	int fd = agent_name_connect(&settings->addresses[0], settings->port);
	int error = message_send(fd, &hello, sizeof(hello), NULL);
	struct descriptors none;
	struct reply reply;

	return error ? error : message_await_reply(fd, &reply, &none, 0);
}

/* With no map at all, this user and every other one have the same number. */
static int visit_unmapped(const struct settings *settings)
{
	return unshare(CLONE_NEWUSER) ? -ENOTSUP : try_to_visit(settings);
}

TEST(another_user_is_refused_by_both_ends)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct member member = join(&settings);

	CHECK_EQUAL(as_user(0, greet_unchecked, &settings), 0);
	CHECK_EQUAL(as_user(OTHER_USER, greet_unchecked, &settings), ECONNRESET);
	CHECK_EQUAL(as_user(OTHER_USER, try_to_visit, &settings), EPERM);
	CHECK_EQUAL(as_user(OTHER_USER, try_to_join, &settings), EPERM);
	leave(&member);
}

TEST(a_user_namespace_changes_nothing)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct member member = join(&settings);
	int stranger = as_user(OTHER_USER, visit_unmapped, &settings);

	if (stranger == ENOTSUP)
		suite_skip("no user namespaces");
	CHECK_EQUAL(stranger, EPERM);
	CHECK_EQUAL(as_user(0, visit_unmapped, &settings), 0);
	leave(&member);
}

#include "tests/agent/fixture.h"

#include <poll.h>
#include <stdio.h>

#include "provider/ipc/agent_name.h"

struct settings new_device(const char *first, const char *second)
{
	static uint16_t port = DEFAULT_UDP_PORT;
	struct settings settings = { .address_count = second ? 2 : 1,
				     .netdev = "lo",
				     .ifindex = if_nametoindex("lo"),
				     .port = port++,
				     .mtu = LARGEST_MTU,
				     .agent = AGENT_PATH };

	CHECK(address_parse(first, &settings.addresses[0]));
	CHECK(!second || address_parse(second, &settings.addresses[1]));
	return settings;
}

struct member join(const struct settings *settings)
{
	struct complaint complaint;
	struct member member;

	if (agent_join(settings, &member.session, &member.grant, &complaint))
		suite_fail(__FILE__, __LINE__, complaint.text);
	return member;
}

void leave(struct member *member)
{
	for (unsigned int i = 0; i < MAX_ADDRESSES && member->grant.sockets[i] >= 0; i++)
		close(member->grant.sockets[i]);
	agent_leave(&member->session);
}

int refused_join(const struct settings *settings, const char *words)
{
	struct complaint complaint;
	struct member member;
	int error = agent_join(settings, &member.session, &member.grant, &complaint);

	CHECK(error < 0);
	if (!strstr(complaint.text, words))
		suite_fail(__FILE__, __LINE__, complaint.text);
	return error;
}

pid_t agent_pid(const struct member *member)
{
	struct ucred peer;

	CHECK_EQUAL(agent_name_check_peer(member->session.fd, &peer), 0);
	CHECK(peer.pid > 1);
	return peer.pid;
}

bool is_gone(pid_t pid)
{
	return kill(pid, 0) && errno == ESRCH;
}

bool is_readable(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, 0) == 1;
}

int exit_status_of(pid_t child)
{
	int status;

	CHECK_EQUAL(waitpid(child, &status, 0), child);
	CHECK(WIFEXITED(status));
	return WEXITSTATUS(status);
}

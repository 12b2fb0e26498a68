/* Agents start, end and die while programs come and go. */
#include <stdio.h>

#include "provider/ipc/agent_name.h"
#include "tests/agent/fixture.h"

#define CROWD 64

static int bind_udp(const char *text, uint16_t port)
{
	union socket_address name;
	struct in6_addr address;
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t length;

	address_parse(text, &address);
	length = address_to_socket(&address, port, 0, &name);
	CHECK(!bind(fd, &name.any, length));
	return fd;
}

/* Does what `uroce run` and then its program do. */
static int check_and_join(const struct settings *settings, struct member *member)
{
	struct complaint complaint;
	int error = agent_check(settings, &complaint);

	if (!error)
		error = agent_join(settings, &member->session, &member->grant, &complaint);
	if (error)
		fprintf(stderr, "%s\n", complaint.text);
	return error;
}

/* The starting gun is the end of one pipe, and the finish that of another. */
static _Noreturn void race(const struct settings *settings, int start, int results, int finish)
{
	struct member member;
	unsigned int slot = 0;
	char byte;

	if (!read(start, &byte, 1) && !check_and_join(settings, &member))
		slot = member.grant.slot;
	_exit(write(results, &slot, sizeof(slot)) < 0 || read(finish, &byte, 1));
}

TEST(a_crowd_that_starts_at_once_shares_one_agent)
{
	struct settings settings = new_device("127.0.0.1", "127.0.0.2");
	bool taken[MAX_SLOTS] = { [0] = true };
	int start[2], results[2], finish[2];
	pid_t children[CROWD];

	CHECK(!pipe(start) && !pipe(results) && !pipe(finish));
	for (int i = 0; i < CROWD; i++) {
		children[i] = fork();
		if (!children[i]) {
			close(start[1]);
			close(finish[1]);
			race(&settings, start[0], results[1], finish[0]);
		}
	}
	close(start[1]);
	for (int i = 0; i < CROWD; i++) {
		unsigned int slot = 0;

		CHECK_EQUAL(read(results[0], &slot, sizeof(slot)), sizeof(slot));
		CHECK(!taken[slot]);
		taken[slot] = true;
	}
	close(finish[1]);
	for (int i = 0; i < CROWD; i++)
		CHECK_EQUAL(exit_status_of(children[i]), 0);
}

/* Each child comes back to its own device at another moment around the agent's end. */
TEST(a_start_may_race_the_idle_exit)
{
	pid_t children[32];

	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		struct settings settings = new_device("127.0.0.1", NULL);
		struct member member;

		children[i] = fork();
		if (children[i])
			continue;
		if (check_and_join(&settings, &member))
			_exit(1);
		leave(&member);
		clock_nap(SECOND - MILLISECOND + i * 100 * MICROSECOND);
		_exit(check_and_join(&settings, &member) != 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		CHECK_EQUAL(exit_status_of(children[i]), 0);
}

TEST(a_connection_keeps_the_agent_and_a_visit_does_not)
{
	struct settings kept = new_device("127.0.0.1", NULL);
	struct settings visited = new_device("127.0.0.1", NULL);
	struct complaint complaint;
	struct agent_session visit;
	int fd = agent_connect(&kept, &complaint);
	struct member member = join(&visited);
	pid_t agent = agent_pid(&member);

	CHECK(fd >= 0);
	CHECK_EQUAL(agent_visit(&visited.addresses[0], visited.port, &visit), 0);
	leave(&member);
	AWAIT(is_readable(visit.fd));
	close(bind_udp("127.0.0.1", visited.port));
	AWAIT(is_gone(agent));
	CHECK(!is_readable(fd));
	agent_leave(&visit);
	close(fd);
}

TEST(a_check_starts_no_agent)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct complaint complaint;

	CHECK_EQUAL(agent_check(&settings, &complaint), 0);
	CHECK_EQUAL(agent_name_connect(&settings.addresses[0], settings.port), -ECONNREFUSED);
}

TEST(no_agent_joins_the_sockets_of_a_dead_one)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct member member = join(&settings);

	kill(agent_pid(&member), SIGKILL);
	AWAIT(is_readable(member.session.fd));
	CHECK_EQUAL(refused_join(&settings, "is taken by agent_life_test"), -EADDRINUSE);
	leave(&member);
	member = join(&settings);
	CHECK_EQUAL(member.grant.slot, 1);
	leave(&member);
}

TEST(the_holder_of_the_port_is_named)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	int fd = bind_udp("0.0.0.0", settings.port);
	struct complaint complaint;
	char words[64];

	snprintf(words, sizeof(words), "(pid %d)", getpid());
	CHECK_EQUAL(agent_check(&settings, &complaint), -EADDRINUSE);
	CHECK(strstr(complaint.text, words));
	close(fd);
}

TEST(other_addresses_are_refused_only_while_the_agent_is_in_use)
{
	struct settings narrow = new_device("127.0.0.2", NULL);
	struct settings wide = new_device("127.0.0.1", "127.0.0.2");
	struct member member = join(&narrow);

	wide.port = narrow.port;
	CHECK_EQUAL(refused_join(&wide, "other addresses (127.0.0.2 on lo"), -EBUSY);
	leave(&member);
	member = join(&wide);
	CHECK_EQUAL(refused_join(&narrow, "(127.0.0.1,127.0.0.2 on lo"), -EBUSY);
	leave(&member);
}

TEST(processes_of_a_device_may_differ_in_all_else)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct member first = join(&settings);
	struct member second;

	settings.mtu = SMALLEST_MTU;
	settings.io = IO_SOCKETS;
	snprintf(settings.pcap, sizeof(settings.pcap), "/other.pcap");
	second = join(&settings);
	CHECK_EQUAL(agent_pid(&second), agent_pid(&first));
	leave(&first);
	leave(&second);
}

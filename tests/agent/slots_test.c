/* Steering with real packets, and what becomes of a slot when its holder goes. */
#include <netinet/udp.h>
#include <sys/resource.h>

#include "provider/host/port.h"
#include "tests/agent/fixture.h"

#define BTH_LENGTH 12

static uint32_t qp_of(const struct member *member)
{
	return member->grant.slot << SLOT_SHIFT;
}

/* Each packet comes from a new port, so that a hash would scatter them. */
static void send_to_qp(const struct settings *settings, unsigned int address, uint32_t qpn,
		       size_t length)
{
	/* The byte before the QP number holds the congestion bits. */
	uint32_t bth[3] = { 0, htonl(0xc0000000 | qpn), 0 };
	union socket_address name;
	socklen_t name_length =
		address_to_socket(&settings->addresses[address], settings->port, 0, &name);
	int fd = socket(name.any.sa_family, SOCK_DGRAM, 0);

	/* As other RoCE stacks do. */
	if (name.any.sa_family == AF_INET6)
		CHECK(!setsockopt(fd, IPPROTO_UDP, UDP_NO_CHECK6_TX, &(int){ 1 }, sizeof(int)));
	CHECK_EQUAL(sendto(fd, bth, length, 0, &name.any, name_length), length);
	close(fd);
}

static uint32_t receive_qp(int fd)
{
	uint32_t bth[3];

	AWAIT(is_readable(fd));
	CHECK_EQUAL(recv(fd, bth, sizeof(bth), 0), BTH_LENGTH);
	return ntohl(bth[1]) & 0xffffff;
}

static int option(int fd, int level, int name)
{
	int value = -1;

	CHECK(!getsockopt(fd, level, name, &value, &(socklen_t){ sizeof(value) }));
	return value;
}

static struct settings dual_stack_device(void)
{
	if (port_probe(&in6addr_loopback, 0, 0))
		suite_skip("no IPv6");
	return new_device("127.0.0.1", "::1");
}

static void check_steering(const struct settings *settings, unsigned int address,
			   const struct member *members, size_t count)
{
	static const uint32_t strays[] = { 1, 0xffffff, 9 << SLOT_SHIFT, 300 << SLOT_SHIFT };

	for (size_t round = 0; round < 8 * ARRAY_SIZE(strays); round++) {
		send_to_qp(settings, address, strays[round % ARRAY_SIZE(strays)], BTH_LENGTH);
		send_to_qp(settings, address, qp_of(&members[0]), round % 8);
	}
	for (size_t i = 0; i < count; i++) {
		int fd = members[i].grant.sockets[address];
		uint32_t first = qp_of(&members[i]);

		send_to_qp(settings, address, first, BTH_LENGTH);
		CHECK_EQUAL(receive_qp(fd), first);
		send_to_qp(settings, address, first + QPS_PER_SLOT - 1, BTH_LENGTH);
		CHECK_EQUAL(receive_qp(fd), first + QPS_PER_SLOT - 1);
		CHECK(!is_readable(fd));
	}
}

static int borrow_socket(const struct agent_session *session, const struct in6_addr *address,
			 unsigned int slot)
{
	return agent_await_socket(agent_ask_for_socket(session, address, slot));
}

TEST(a_packet_reaches_the_slot_of_its_qp_and_no_other)
{
	struct settings settings = dual_stack_device();
	struct member members[8];

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		members[i] = join(&settings);
	check_steering(&settings, 0, members, ARRAY_SIZE(members));
	check_steering(&settings, 1, members, ARRAY_SIZE(members));
	leave(&members[0]);
	leave(&members[1]);
	check_steering(&settings, 0, members + 2, ARRAY_SIZE(members) - 2);
	for (size_t i = 2; i < ARRAY_SIZE(members); i++)
		leave(&members[i]);
}

TEST(sockets_come_as_the_link_needs_them)
{
	struct settings settings = dual_stack_device();
	struct member member = join(&settings);
	int v4 = member.grant.sockets[0];
	int v6 = member.grant.sockets[1];

	CHECK_EQUAL(option(v4, IPPROTO_IP, IP_MTU_DISCOVER), IP_PMTUDISC_DO);
	CHECK(option(v4, IPPROTO_IP, IP_RECVTOS) && option(v4, IPPROTO_IP, IP_RECVTTL));
	CHECK_EQUAL(option(v6, IPPROTO_IPV6, IPV6_MTU_DISCOVER), IPV6_PMTUDISC_DO);
	CHECK_EQUAL(option(v6, IPPROTO_IPV6, IPV6_AUTOFLOWLABEL), 0);
	CHECK(option(v6, IPPROTO_IPV6, IPV6_RECVTCLASS));
	CHECK(option(v6, IPPROTO_IPV6, IPV6_RECVHOPLIMIT));
	CHECK(option(v4, IPPROTO_UDP, UDP_GRO) && option(v6, IPPROTO_UDP, UDP_GRO));
	leave(&member);
}

TEST(a_slot_rests_and_is_emptied_before_it_is_used_again)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct member keeper = join(&settings);
	struct member first = join(&settings);
	struct board_slot *slots = keeper.session.board->slots;
	struct member second;
	struct member third;

	slots[first.grant.slot].next_qp = 77;
	slots[first.grant.slot].counters[3] = 5;
	send_to_qp(&settings, 0, qp_of(&first), BTH_LENGTH);
	AWAIT(is_readable(first.grant.sockets[0]));
	leave(&first);
	AWAIT(!slots[first.grant.slot].pid);
	second = join(&settings);
	CHECK(second.grant.slot != first.grant.slot);
	leave(&second);
	AWAIT(!slots[second.grant.slot].pid);

	third = join(&settings);
	CHECK_EQUAL(third.grant.slot, first.grant.slot);
	CHECK(!is_readable(third.grant.sockets[0]));
	CHECK_EQUAL(slots[third.grant.slot].pid, getpid());
	CHECK_EQUAL(slots[third.grant.slot].next_qp, 77);
	CHECK_EQUAL(slots[third.grant.slot].counters[3], 0);
	leave(&third);
	leave(&keeper);
}

static _Noreturn void hold_and_wait(const struct settings *settings, unsigned int peer_slot)
{
	struct complaint complaint;
	struct member member;
	struct board *board;

	if (agent_join(settings, &member.session, &member.grant, &complaint))
		_exit(1);
	board = member.session.board;
	board->slots[member.grant.slot].capture = 9;
	board->slots[member.grant.slot].answering = true;
	board->slots[peer_slot].reserved[member.session.sender] = 4096;
	for (;;)
		pause();
}

TEST(a_killed_holder_leaves_nothing_on_the_board)
{
	struct settings settings = new_device("127.0.0.1", NULL);
	struct member peer = join(&settings);
	struct board *board = peer.session.board;
	atomic_uint *reserved = board->slots[peer.grant.slot].reserved;
	struct board_slot *held = &board->slots[peer.grant.slot + 1];
	pid_t child = fork();

	CHECK(child >= 0);
	if (!child)
		hold_and_wait(&settings, peer.grant.slot);
	reserved[peer.session.sender] = 100;
	AWAIT(reserved[peer.session.sender + 1]);
	CHECK_EQUAL(held->pid, child);
	CHECK_EQUAL(board->sender_limit, 2);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	AWAIT(!held->pid);
	CHECK(!held->capture && !held->answering);
	CHECK_EQUAL(reserved[peer.session.sender + 1], 0);
	CHECK_EQUAL(reserved[peer.session.sender], 100);
	CHECK_EQUAL(board->sender_limit, 1);
	leave(&peer);
}

TEST(a_visitor_shares_the_board_and_borrows_sockets)
{
	struct settings settings = new_device("127.0.0.1", "127.0.0.2");
	const struct in6_addr *address = &settings.addresses[1];
	struct agent_session visit;
	struct member member;
	int fd;

	CHECK_EQUAL(agent_visit(address, settings.port, &visit), -ECONNREFUSED);
	member = join(&settings);
	CHECK_EQUAL(agent_visit(address, settings.port, &visit), 0);
	CHECK(visit.sender != member.session.sender);
	CHECK_EQUAL(visit.board->slots[member.grant.slot].pid, getpid());
	CHECK_EQUAL(borrow_socket(&visit, address, member.grant.slot + 1), -ENOENT);
	CHECK_EQUAL(borrow_socket(&visit, address, UINT_MAX), -ENOENT);
	CHECK_EQUAL(borrow_socket(&visit, &in6addr_loopback, member.grant.slot), -ENOENT);
	fd = borrow_socket(&visit, address, member.grant.slot);
	CHECK(fd >= 0);
	send_to_qp(&settings, 1, qp_of(&member), BTH_LENGTH);
	CHECK_EQUAL(receive_qp(fd), qp_of(&member));
	close(fd);
	agent_leave(&visit);
	leave(&member);
}

TEST(the_process_after_the_last_slot_is_told_so)
{
	static struct member members[MAX_SLOTS - 1];
	struct settings settings = new_device("127.0.0.1", NULL);
	struct member *last = &members[ARRAY_SIZE(members) - 1];
	struct rlimit files;

	CHECK(!getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	CHECK(!setrlimit(RLIMIT_NOFILE, &files));
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		members[i] = join(&settings);
	send_to_qp(&settings, 0, qp_of(last), BTH_LENGTH);
	CHECK_EQUAL(receive_qp(last->grant.sockets[0]), (MAX_SLOTS - 1) << SLOT_SHIFT);
	CHECK_EQUAL(refused_join(&settings, "510 processes"), -EUSERS);
	leave(last);
	AWAIT(!members[0].session.board->slots[MAX_SLOTS - 1].pid);
	*last = join(&settings);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		leave(&members[i]);
}

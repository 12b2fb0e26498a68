/* Multicast within one host. Every case runs in a child, for the reason in death_test.c. */
#include "tests/rdmacm/fixture/cm.h"

#define GROUP "239.1.2.3"
#define OTHER_GROUP "239.1.2.4"

static struct rdma_cm_id *make_member(void)
{
	struct rdma_cm_id *id = make_id(make_events(), RDMA_PS_UDP);

	CHECK_EQUAL(rdma_bind_addr(id, at(LOOPBACK, 0)), 0);
	return give_qp(id);
}

/* Returns the way to the group. */
static struct rdma_ud_param join(struct rdma_cm_id *id, const char *group)
{
	struct cm_event event;

	CHECK_EQUAL(rdma_join_multicast(id, at(group, 0), NULL), 0);
	event = EXPECT_CM(id, MULTICAST_JOIN, 0);
	CHECK_EQUAL(event.is.param.ud.qp_num, 0xffffff);
	CHECK_EQUAL(event.is.param.ud.qkey, RDMA_UDP_QKEY);
	return event.is.param.ud;
}

static void every_qp_gets_one_copy(int line, const void *unused)
{
	struct rdma_cm_id *members[] = { make_member(), make_member(), make_member() };
	static const char *const texts[] = { "first", "second" };
	struct rdma_ud_param group;
	char *buffers[ARRAY_SIZE(members)][ARRAY_SIZE(texts)];

	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		group = join(members[i], GROUP);
		for (size_t text = 0; text < ARRAY_SIZE(texts); text++)
			buffers[i][text] = await_text(members[i]);
	}
	for (size_t text = 0; text < ARRAY_SIZE(texts); text++) {
		send_text(members[0], texts[text], &group);
		for (size_t i = 0; i < ARRAY_SIZE(members); i++)
			expect_text(members[i], buffers[i][text], texts[text]);
	}
}

static void listen_to_group(int line, const void *unused)
{
	struct rdma_cm_id *member = make_member();
	char *buffer = await_text(member);

	join(member, GROUP);
	meet(line);
	expect_text(member, buffer, "to all");
}

static void every_process_gets_a_copy(int line, const void *unused)
{
	struct child others[] = { child_start(listen_to_group, NULL),
				  child_start(listen_to_group, NULL) };
	struct rdma_cm_id *sender = make_member();
	struct rdma_ud_param group = join(sender, GROUP);

	CHECK_EQUAL(rdma_leave_multicast(sender, at(GROUP, 0)), 0);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		meet(others[i].line);
	send_text(sender, "to all", &group);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		CHECK_EQUAL(child_wait(others[i]), 0);
}

static void a_qp_that_left_gets_nothing(int line, const void *unused)
{
	struct rdma_cm_id *stays = make_member();
	struct rdma_cm_id *leaves = make_member();
	struct rdma_ud_param group = join(stays, GROUP);
	struct rdma_ud_param other = join(leaves, OTHER_GROUP);
	char *of_stays = await_text(stays);
	char *of_leaves = await_text(leaves);

	join(leaves, GROUP);
	CHECK_EQUAL(rdma_leave_multicast(leaves, at(GROUP, 0)), 0);
	CHECK_ERRNO(rdma_leave_multicast(leaves, at(GROUP, 0)), EADDRNOTAVAIL);
	send_text(stays, "missed", &group);
	expect_text(stays, of_stays, "missed");
	send_text(stays, "another group", &other);
	expect_text(leaves, of_leaves, "another group");
}

static void an_attached_qp_cannot_be_destroyed(int line, const void *unused)
{
	struct rdma_cm_id *member = make_member();

	join(member, GROUP);
	CHECK_EQUAL(ibv_destroy_qp(member->qp), EBUSY);
	CHECK_EQUAL(rdma_leave_multicast(member, at(GROUP, 0)), 0);
	CHECK_EQUAL(ibv_destroy_qp(member->qp), 0);
}

static void leaving_drops_an_unread_join(int line, const void *unused)
{
	struct rdma_cm_id *member = make_member();

	CHECK_EQUAL(rdma_join_multicast(member, at(GROUP, 0), NULL), 0);
	CHECK(is_readable(member->channel->fd, PATIENCE));
	CHECK_EQUAL(rdma_leave_multicast(member, at(GROUP, 0)), 0);
	CHECK(is_quiet(member->channel));
}

static void joining_needs_a_device(int line, const void *unused)
{
	CHECK_ERRNO(rdma_join_multicast(make_id(make_events(), RDMA_PS_UDP), at(GROUP, 0), NULL),
		    EINVAL);
}

#define BODY(function) \
	{ \
#function, function \
	}

static const struct {
	const char *name;
	void (*body)(int line, const void *unused);
} bodies[] = {
	BODY(every_qp_gets_one_copy),	    BODY(every_process_gets_a_copy),
	BODY(a_qp_that_left_gets_nothing),  BODY(an_attached_qp_cannot_be_destroyed),
	BODY(leaving_drops_an_unread_join), BODY(joining_needs_a_device),
};

CASES(multicast, bodies)
{
	CHECK_EQUAL(child_wait(child_start(row->body, NULL)), 0);
}

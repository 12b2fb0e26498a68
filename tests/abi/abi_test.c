/* On a libibverbs newer than any it knows, the provider works or says why not. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/abi/fake_library.h"
#include "tests/support/suite.h"

static char functions[4];
#define FUNCTION(number) ((abi_function)(functions + (number)))

static void *open_context(struct ibv_context *verbs)
{
	return functions;
}

/* The library keeps a public copy of the first, and none of the second. */
static const struct abi_provider provider = {
	.open = open_context,
	.operations = { [OP_post_send] = FUNCTION(0), [OP_query_port] = FUNCTION(1) },
};

static char message[1024];
static int open_errno;

static struct ibv_context *open_on(struct fake library)
{
	int log = memfd_create("stderr", 0);
	int saved = dup(STDERR_FILENO);
	struct ibv_context *verbs;

	CHECK(log >= 0 && saved >= 0);
	fake = library;
	dup2(log, STDERR_FILENO);
	abi_register(&provider);
	verbs = fake.driver ? fake_open() : NULL;
	open_errno = errno;
	dup2(saved, STDERR_FILENO);
	memset(message, 0, sizeof(message));
	CHECK(pread(log, message, sizeof(message) - 1, 0) >= 0);
	close(log);
	close(saved);
	return verbs;
}

static void expect_refusal(struct fake library, const char *reason)
{
	CHECK(!open_on(library));
	CHECK(strstr(message, "uroce: cannot work with /"));
	CHECK(strstr(message, "libibverbs.so.1.99.77.0: "));
	CHECK(strstr(message, reason));
}

TEST(operations_follow_their_slots_when_the_table_grows)
{
	static const enum abi_operation places[] = { OP_advise_mr, OP_post_send, OP_unimport_pd };

	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
		struct ibv_context *verbs = open_on((struct fake){ .added_after = places[i] });

		CHECK(verbs && !*message);
		CHECK(abi_owner(verbs) == functions);
		for (int operation = 0; operation < OP_COUNT; operation++)
			CHECK(fake_operation(verbs, operation) == provider.operations[operation]);
		abi_close(verbs);
	}
}

TEST(a_slot_that_cannot_be_told_is_not_guessed)
{
	expect_refusal((struct fake){ .added_after = OP_query_ece }, "changed around query_port");
	CHECK_EQUAL(open_errno, EOPNOTSUPP);
}

TEST(a_longer_ibv_context_is_refused)
{
	expect_refusal((struct fake){ .context_growth = 8 }, "ibv_context has changed");
}

TEST(the_extended_qp_fits_the_builders_that_the_library_has)
{
	for (size_t count = 0; count < 6; count++) {
		struct abi_qp qp = { 0 };
		abi_function *newer =
			(abi_function *)((char *)&qp + offsetof(struct ibv_qp_ex, wr_abort)) + 1;
		struct ibv_context *verbs = open_on((struct fake){ .newer_builders = count });

		CHECK(verbs);
		abi_mark_extended(&qp, FUNCTION(2), FUNCTION(3));
		CHECK(ibv_qp_to_qp_ex(&qp.verbs));
		CHECK_EQUAL(newer[0] == FUNCTION(2), count > 0);
		CHECK_EQUAL(newer[1] == FUNCTION(3), count > 1);
		abi_close(verbs);
	}
}

TEST(an_extended_qp_that_outgrows_our_room_is_refused)
{
	expect_refusal((struct fake){ .newer_builders = 40 }, "ibv_qp_ex has changed");
}

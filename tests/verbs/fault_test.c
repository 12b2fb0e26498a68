/*
 * Registered memory that goes in ways that libc does not show. A NIC would have pinned it; here the
 * request fails and the program lives, whatever it does with signals. Only children open the
 * device, so each meets the signal handlers as a new program would.
 */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/verbs/fixture/child.h"

enum loss {
	UNMAPPED,
	PROTECTED,
	TRUNCATED
};

static const struct fault {
	const char *name;
	enum ibv_wr_opcode opcode;
	bool is_local;
	enum loss loss;
} faults[] = {
	{ "send_source", IBV_WR_SEND, true, UNMAPPED },
	{ "receive_buffer", IBV_WR_SEND, false, UNMAPPED },
	{ "write_source", IBV_WR_RDMA_WRITE, true, TRUNCATED },
	{ "write_target", IBV_WR_RDMA_WRITE, false, UNMAPPED },
	{ "write_target_truncated", IBV_WR_RDMA_WRITE, false, TRUNCATED },
	{ "read_source", IBV_WR_RDMA_READ, false, UNMAPPED },
	{ "read_target", IBV_WR_RDMA_READ, true, UNMAPPED },
	{ "atomic_word", IBV_WR_ATOMIC_FETCH_AND_ADD, false, UNMAPPED },
	{ "atomic_result", IBV_WR_ATOMIC_CMP_AND_SWP, true, TRUNCATED },
};

/* The middle page of three, so that no later mapping is likely to fill the hole. */
static struct ibv_mr *register_and_lose(struct ibv_pd *pd, enum loss loss)
{
	size_t page = sysconf(_SC_PAGESIZE);
	uint8_t *memory = (uint8_t *)make_memory(3 * page) + page;
	int file = memfd_create("page", MFD_CLOEXEC);
	struct ibv_mr *mr;

	CHECK_EQUAL(ftruncate(file, (off_t)page), 0);
	CHECK(mmap(memory, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) ==
	      memory);
	mr = make_mr(pd, memory, page, ALL_RIGHTS);
	if (loss == UNMAPPED)
		CHECK_EQUAL(syscall(SYS_munmap, memory, page), 0);
	else if (loss == PROTECTED)
		CHECK_EQUAL(mprotect(memory, page, PROT_READ), 0);
	else
		CHECK_EQUAL(ftruncate(file, 0), 0);
	close(file);
	return mr;
}

static bool is_polling;

static void check_fault_is_an_error(const struct fault *fault)
{
	struct shape shape = rc_shape;
	struct endpoint *from, *to;
	struct request request;
	struct ibv_sge lost;
	struct ibv_mr *mr;
	struct ibv_wc wc;

	shape.with_channel = true;
	from = pair_open(&shape);
	to = from->peer;
	send_to_peer(from);
	mr = register_and_lose(fault->is_local ? from->pd : to->pd, fault->loss);
	lost = (struct ibv_sge){ (uintptr_t)mr->addr, SMALL, mr->lkey };
	request = request_for(from, fault->opcode, SMALL);
	if (fault->is_local)
		request.sge = lost;
	else
		aim(&request, lost.addr, mr->rkey);
	receive_into(to, fault->is_local ? sge_in(to, 0, SMALL) : lost);
	/* Polling makes the copy on this thread, and sleeping leaves it to the device's own. */
	for (int i = 0; is_polling && i < 100; i++)
		CHECK_EQUAL(ibv_poll_cq(from->send_cq, 1, &wc), 0);
	CHECK(is_polling || !ibv_req_notify_cq(from->send_cq, 0));
	post(from, request);
	CHECK(is_polling || is_readable(from->channel->fd, PATIENCE));
	CHECK_EQUAL(await_completion(from->send_cq, &wc), 1);
	if (fault->is_local)
		CHECK_EQUAL(wc.status, IBV_WC_LOC_PROT_ERR);
	else
		CHECK(wc.status == IBV_WC_REM_ACCESS_ERR || wc.status == IBV_WC_REM_OP_ERR);
}

static void fault_twice(int line, const void *fault)
{
	check_fault_is_an_error(fault);
	check_fault_is_an_error(fault);
}

CASES(request_fails_on_lost, faults)
{
	CHECK_EQUAL(child_wait(child_start(fault_twice, row)), 0);
}

static void fault_with_signals_blocked(int line, const void *fault)
{
	sigset_t all, after;

	check_fault_is_an_error(fault);
	sigfillset(&all);
	CHECK_EQUAL(pthread_sigmask(SIG_BLOCK, &all, NULL), 0);
	is_polling = true;
	check_fault_is_an_error(fault);
	CHECK_EQUAL(pthread_sigmask(SIG_BLOCK, NULL, &after), 0);
	CHECK(sigismember(&after, SIGSEGV) && sigismember(&after, SIGBUS));
}

CASES(thread_that_blocks_all_signals_survives_lost, faults)
{
	CHECK_EQUAL(child_wait(child_start(fault_with_signals_blocked, row)), 0);
}

static const struct own_fault {
	const char *name;
	enum loss loss;
	int signal;
} own_faults[] = { { "sigsegv", PROTECTED, SIGSEGV }, { "sigbus", TRUNCATED, SIGBUS } };

static sigjmp_buf recovery;
static void *volatile fault_address;

static void recover(int signal, siginfo_t *info, void *context)
{
	fault_address = info->si_addr;
	siglongjmp(recovery, 1);
}

static void check_every_fault_is_an_error(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		check_fault_is_an_error(&faults[i]);
}

static void fault_with_a_handler(int line, const void *argument)
{
	const struct own_fault *fault = argument;
	struct sigaction action = { .sa_sigaction = recover, .sa_flags = SA_SIGINFO };
	struct ibv_mr *mr;

	CHECK_EQUAL(sigaction(fault->signal, &action, NULL), 0);
	mr = register_and_lose(make_pd(nic()->context), fault->loss);
	if (!sigsetjmp(recovery, 1))
		*(volatile uint8_t *)mr->addr = 1;
	CHECK(fault_address == mr->addr);

	/* The device's own faults are still none of the program's business. */
	if (sigsetjmp(recovery, 1))
		suite_fail(__FILE__, __LINE__, "the program's handler got the device's fault");
	check_every_fault_is_an_error();
}

CASES(programs_handler_gets_its_own, own_faults)
{
	CHECK_EQUAL(child_wait(child_start(fault_with_a_handler, row)), 0);
}

static struct sigaction displaced;
static volatile sig_atomic_t faults_passed_on;

static void pass_on(int signal, siginfo_t *info, void *context)
{
	faults_passed_on++;
	displaced.sa_sigaction(signal, info, context);
}

/* As a crash reporter or a language's runtime does, when it starts after the device was opened. */
static void fault_with_a_late_handler(int line, const void *argument)
{
	const struct own_fault *fault = argument;
	struct sigaction action = { .sa_sigaction = recover, .sa_flags = SA_SIGINFO };
	struct ibv_pd *pd;
	struct ibv_mr *mr;

	CHECK_EQUAL(sigaction(fault->signal, &action, NULL), 0);
	pd = make_pd(nic()->context);
	action.sa_sigaction = pass_on;
	CHECK_EQUAL(sigaction(fault->signal, &action, &displaced), 0);
	CHECK(displaced.sa_sigaction == recover);
	for (int i = 0; i < 20; i++) {
		CHECK(signal(fault->signal, SIG_IGN) != SIG_DFL);
		CHECK_EQUAL(sigaction(fault->signal, &action, NULL), 0);
	}
	check_every_fault_is_an_error();
	CHECK_EQUAL(faults_passed_on, 0);

	mr = register_and_lose(pd, fault->loss);
	if (!sigsetjmp(recovery, 1))
		*(volatile uint8_t *)mr->addr = 1;
	CHECK(fault_address == mr->addr);
	CHECK_EQUAL(faults_passed_on, 1);
}

CASES(late_handler_gets_only_its_own, own_faults)
{
	CHECK_EQUAL(child_wait(child_start(fault_with_a_late_handler, row)), 0);
}

static void fault_without_a_handler(int line, const void *argument)
{
	const struct own_fault *fault = argument;
	const struct rlimit no_core = { 0 };

	CHECK_EQUAL(setrlimit(RLIMIT_CORE, &no_core), 0);
	CHECK(signal(fault->signal, SIG_DFL) != SIG_ERR);
	check_every_fault_is_an_error();
	meet(line);
	*(volatile uint8_t *)register_and_lose(make_pd(nic()->context), fault->loss)->addr = 1;
}

CASES(program_without_a_handler_dies_of_its_own, own_faults)
{
	struct child child = child_start(fault_without_a_handler, row);
	int status;

	meet(child.line);
	status = child_wait(child);
	CHECK(WIFSIGNALED(status));
	CHECK_EQUAL(WTERMSIG(status), row->signal);
}

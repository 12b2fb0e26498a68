#include "provider/verbs/guarded_memory.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "provider/verbs/checkers.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

/* Initial-exec, because a handler must not make the loader allocate. */
static _Thread_local sigjmp_buf *volatile escape __attribute__((tls_model("initial-exec")));
static struct dma dma;

/*
 * A program's handler may pass faults on to the one that it found, or put that one back. So each
 * time that we get in front again, it is with another function, which has its own predecessor.
 */
#define LAYERS 4
static struct guarded_signal {
	int number;
	unsigned int layers;
	struct sigaction earlier[LAYERS];
} segv = { SIGSEGV }, bus = { SIGBUS };

static void pass_on(unsigned int layer, int number, siginfo_t *info, void *context)
{
	struct sigaction *slot = &(number == SIGSEGV ? &segv : &bus)->earlier[layer];
	struct sigaction earlier = *slot;

	if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
		/* A fault happens again on return, now with its usual effect. */
		sigaction(number, &earlier, NULL);
		if (info->si_code <= 0)
			raise(number);
		return;
	}
	if (earlier.sa_flags & SA_RESETHAND)
		*slot = (struct sigaction){ .sa_handler = SIG_DFL };
	if (!(earlier.sa_flags & SA_NODEFER))
		sigaddset(&earlier.sa_mask, number);
	pthread_sigmask(SIG_BLOCK, &earlier.sa_mask, NULL);
	if (earlier.sa_flags & SA_SIGINFO)
		earlier.sa_sigaction(number, info, context);
	else
		earlier.sa_handler(number);
}

static void on_fault(unsigned int layer, int number, siginfo_t *info, void *context)
{
	sigjmp_buf *target = escape;

	if (!target || info->si_code <= 0) {
		pass_on(layer, number, info, context);
		return;
	}
	escape = NULL;
	siglongjmp(*target, 1);
}

#define DEFINE_HANDLER(layer) \
	static void on_fault_##layer(int number, siginfo_t *info, void *context) \
	{ \
		on_fault(layer, number, info, context); \
	}

DEFINE_HANDLER(0)
DEFINE_HANDLER(1)
DEFINE_HANDLER(2)
DEFINE_HANDLER(3)

static void get_in_front(struct guarded_signal *guarded)
{
	static void (*const handlers[LAYERS])(
		int, siginfo_t *, void *) = { on_fault_0, on_fault_1, on_fault_2, on_fault_3 };
	/* SA_NODEFER spares every copy the system call that would save the signal mask. */
	struct sigaction action = { .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK };
	struct sigaction current;

	if (guarded->layers == LAYERS || sigaction(guarded->number, NULL, &current))
		return;
	for (unsigned int layer = 0; layer < guarded->layers; layer++)
		if (current.sa_sigaction == handlers[layer])
			return;
	guarded->earlier[guarded->layers] = current;
	action.sa_sigaction = handlers[guarded->layers++];
	sigaction(guarded->number, &action, NULL);
}

void memory_keep_guard(void)
{
	/* Not a mutex, which a fork could leave locked. Whoever holds it does this same work. */
	static atomic_flag is_busy = ATOMIC_FLAG_INIT;

	if (atomic_flag_test_and_set(&is_busy))
		return;
	get_in_front(&segv);
	get_in_front(&bus);
	atomic_flag_clear(&is_busy);
}

static void set_up(void)
{
	dma = dma_choose();
	memory_keep_guard();
}

enum {
	CACHE_LINE = 64,
	LONG_COPY = 1024
};

struct job {
	void *to;
	const void *from;
	size_t length;
};

static bool guard(void (*work)(const struct job *job), const struct job *job)
{
	sigjmp_buf here;

	if (sigsetjmp(here, 0))
		return false;
	escape = &here;
	atomic_signal_fence(memory_order_seq_cst);
	work(job);
	atomic_signal_fence(memory_order_seq_cst);
	escape = NULL;
	return true;
}

/* The CPU's own prefetcher stops at each page, and so at each packet. A prefetch never faults. */
static void prefetch_next(const uint8_t *at, size_t length)
{
	for (size_t offset = length; length >= LONG_COPY && offset < 2 * length;
	     offset += CACHE_LINE)
		__builtin_prefetch(at + offset, 0, 2);
}

static void copy(const struct job *job)
{
	dma.fetch(job->to, job->from, job->length);
	prefetch_next(job->from, job->length);
}

/* Programs spin on a message's last byte or word, so that comes last, and in one store. */
static void place(const struct job *job)
{
	size_t tail = sizeof(uint64_t);
	uint8_t *to = job->to;
	const uint8_t *from = job->from;
	union {
		uint64_t u64;
		uint32_t u32;
		uint16_t u16;
		uint8_t u8;
	} last;

	while (tail > job->length || (uintptr_t)(to + job->length) % tail)
		tail /= 2;
	dma.store(to, from, job->length - tail);
	prefetch_next(to, job->length);
	memcpy(&last, from + job->length - tail, tail);
	to += job->length - tail;
	if (tail == sizeof(last.u64))
		__atomic_store_n((uint64_t *)to, last.u64, __ATOMIC_RELEASE);
	else if (tail == sizeof(last.u32))
		__atomic_store_n((uint32_t *)to, last.u32, __ATOMIC_RELEASE);
	else if (tail == sizeof(last.u16))
		__atomic_store_n((uint16_t *)to, last.u16, __ATOMIC_RELEASE);
	else
		__atomic_store_n(to, last.u8, __ATOMIC_RELEASE);
}

struct atomic_job {
	struct job job;
	uint64_t *original;
};

static void modify(const struct job *job)
{
	uint64_t *original = ((const struct atomic_job *)job)->original;
	const struct atomic_request *request = job->from;
	uint64_t *word = job->to;

	*original = request->compare;
	if (request->operation == OPERATION_FETCH_ADD)
		*original = __atomic_fetch_add(word, request->swap_add, __ATOMIC_SEQ_CST);
	else
		__atomic_compare_exchange_n(word, original, request->swap_add, false,
					    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static bool guarded_read(struct memory *memory, void *to, uint64_t from, size_t length)
{
	return guard(copy, &(struct job){ to, (const void *)(uintptr_t)from, length });
}

static bool guarded_write(struct memory *memory, uint64_t to, const void *from, size_t length)
{
	return guard(place, &(struct job){ (void *)(uintptr_t)to, from, length });
}

static bool guarded_atomic(struct memory *memory, uint64_t at, const struct atomic_request *request,
			   uint64_t *original)
{
	struct atomic_job atomic = { { (void *)(uintptr_t)at, request }, original };

	return guard(modify, &atomic.job);
}

struct memory *guarded_memory(void)
{
	static const struct memory_ops ops = { guarded_read, guarded_write, guarded_atomic };
	static struct memory memory = { &ops };
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, set_up);
	return &memory;
}

int memory_populate(void *address, size_t length, bool writable)
{
	size_t lead = (uintptr_t)address % (size_t)getpagesize();
	void *page = (void *)((uintptr_t)address - lead);
	int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	int saved_errno = errno;
	int error = 0;

	if (length && madvise(page, lead + length, advice)) {
		bool lacks_pages = errno == ENOMEM;
		bool is_mapped = !msync(page, lead + length, MS_ASYNC);
		/* Before Linux 5.14 there is no such advice, and being mapped has to do. */
		bool knows_advice = !madvise(page, 0, advice);

		if (!is_mapped || knows_advice)
			error = is_mapped && lacks_pages ? -ENOMEM : -EFAULT;
	}
	errno = saved_errno;
	return error;
}

/*
 * Pages that are about to go are moved to a mapping of ours, where the device goes on using them.
 * Every system call here is made directly, since UCX and others hook libc's functions, and without
 * the lock, since it may wait for a userfaultfd monitor that is calling free().
 */
#include "provider/memory/changes.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "provider/memory/checkers.h"
#include "provider/memory/losses.h"
#include "provider/memory/pieces.h"
#include "provider/memory/pin.h"
#include "provider/memory/protected.h"

/* Pages that cannot be moved, such as huge ones, are copied up to this size, and else lost. */
#define LONGEST_COPY (UINT64_C(256) << 20)
/* Each may be a mapping, and the program needs most of the 65,530 that Linux allows. */
#define MOST_SET_ASIDE 16384
#define ASIDE_DISTANCE (UINT64_C(16) << 30)
#define ASIDE_SPAN (UINT64_C(64) << 30)

static struct mapping_change *under_way;
static bool has_membarrier;

bool changes_can_interrupt(void)
{
	return has_membarrier;
}

bool changes_cover(uint64_t start, uint64_t end)
{
	for (const struct mapping_change *change = under_way; change; change = change->next)
		if (change->start < end && start < change->end)
			return true;
	return false;
}

void changes_forget_all(void)
{
	under_way = NULL;
}

static bool is_pinned(uint64_t start, uint64_t end)
{
	bool has_pieces;

	if (!pieces_lock())
		return false;
	has_pieces = ranges_next(pieces_tree(), NULL, start, end);
	pieces_unlock();
	return has_pieces;
}

/* The other half of the barrier in pin.c: it runs a full fence on each of our threads. */
static void fence_all_threads(void)
{
	if (!syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0))
		return;
	syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

/* Makes later transfers take the lock, and waits for those that did not. */
static void interrupt_transfers(const struct mapping_change *change)
{
	ranges_for_each(range, pieces_tree(), change->start, change->end) atomic_store_explicit(
		&piece_at(range)->pin->is_disturbed, true, memory_order_relaxed);
	fence_all_threads();
	ranges_for_each(range, pieces_tree(), change->start, change->end) while (
		pin_is_in_other_use(piece_at(range)->pin)) sched_yield();
}

static bool is_changed_by_other_thread(uint64_t start, uint64_t end)
{
	for (const struct mapping_change *change = under_way; change; change = change->next)
		if (change->start < end && start < change->end &&
		    !pthread_equal(change->thread, pthread_self()))
			return true;
	return false;
}

/*
 * With the lock. Linux hands out an address again as soon as mremap() has left it, which may be
 * before the calling thread has taken its pieces along.
 */
static void await_other_threads(uint64_t start, uint64_t end)
{
	for (uint64_t deadline = 0; is_changed_by_other_thread(start, end);) {
		deadline = deadline ? deadline : clock_now() + LONGEST_WAIT;
		if (clock_now() > deadline)
			return;
		pieces_unlock();
		sched_yield();
		pieces_lock();
	}
}

static bool begin(struct mapping_change *change)
{
	int saved_errno = errno;
	bool has_pieces;

	if (!pieces_lock())
		return false;
	if (ranges_next(pieces_tree(), NULL, change->start, change->end))
		await_other_threads(change->start, change->end);
	has_pieces = ranges_next(pieces_tree(), NULL, change->start, change->end);
	if (has_pieces) {
		change->thread = pthread_self();
		change->pins_made = guard_start()->pins_made;
		interrupt_transfers(change);
		change->next = under_way;
		under_way = change;
	}
	pieces_unlock();
	errno = saved_errno;
	return has_pieces;
}

/* With the lock. */
static void let_device_in(const struct mapping_change *change)
{
	struct mapping_change **link = &under_way;

	while (*link != change)
		link = &(*link)->next;
	*link = change->next;
}

/* Far below the program's mappings, so that the holes which it leaves are its own to reuse. */
static uint64_t place_aside(uint64_t length)
{
	static _Atomic uint64_t used;
	uint64_t top = page_down((uintptr_t)&used);
	uint64_t distance = ASIDE_DISTANCE + atomic_fetch_add(&used, length) % ASIDE_SPAN + length;

	return top > 2 * distance ? top - distance : 0;
}

/* The old range stays mapped, so that no other thread is given it before the program's call. */
static long move_pages(uint64_t start, uint64_t length)
{
	return syscall(SYS_mremap, start, length, length, MREMAP_MAYMOVE | MREMAP_DONTUNMAP,
		       place_aside(length));
}

static long copy_pages(uint64_t start, uint64_t length)
{
	long copy = length > LONGEST_COPY
			    ? -1
			    : syscall(SYS_mmap, place_aside(length), length, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool is_copied;

	if (copy == -1)
		return -1;
	/* Through the kernel, or a memory checker would object to the bytes between blocks. */
	is_copied = syscall(SYS_process_vm_readv, gettid(), &(struct iovec){ (void *)copy, length },
			    1, &(struct iovec){ (void *)start, length }, 1, 0) == (long)length ||
		    protected_transfer(
			    &(struct transfer){ TRANSFER_READ, start, length, (void *)copy });
	guard_leave();
	if (is_copied)
		return copy;
	syscall(SYS_munmap, copy, length);
	return -1;
}

/* Saves as much from `start` on as one system call can, and returns where that ends. */
static uint64_t save_run(struct mapping_change *change, struct piece *record, uint64_t start,
			 uint64_t end, bool copies)
{
	uint64_t length = end - start;
	long aside = -1;
	bool has_room;

	pieces_lock();
	has_room = pieces_set_aside() < MOST_SET_ASIDE;
	pieces_unlock();
	/* mremap() gives EFAULT for a range that spans several mappings. */
	while (has_room && !copies && (aside = move_pages(start, length)) == -1 &&
	       errno == EFAULT && length > (uint64_t)getpagesize())
		length = page_up(length / 2);
	record->is_set_aside = aside != -1;
	if (has_room && aside == -1)
		aside = copy_pages(start, length);
	pieces_lock();
	if (aside == -1) {
		record->is_lost = true;
		aside = 0;
	} else {
		pieces_move(start, start + length, (uint64_t)aside, change->call, UINT64_MAX, true);
	}
	pieces_unlock();
	record->registered = (struct range){ start, start + length };
	record->actual = (struct range){ (uint64_t)aside, (uint64_t)aside + length };
	record->next = change->set_aside;
	change->set_aside = record;
	return start + length;
}

/* Each run leaves a record in `change`: its old range, its new one, and whether it was moved. */
static void set_aside(struct mapping_change *change, uint64_t start, uint64_t readable_until)
{
	int saved_errno = errno;

	while (start < change->end) {
		bool copies = start < readable_until;
		uint64_t limit = copies ? min_u64(readable_until, change->end) : change->end;
		uint64_t end = limit;
		struct piece *record;
		bool has_run;

		pieces_lock();
		has_run = pieces_find_run(&start, &end);
		record = has_run ? piece_allocate() : NULL;
		if (has_run && !record)
			pieces_lose(start, end, change->call, UINT64_MAX);
		pieces_unlock();
		start = record ? save_run(change, record, start, end, copies) : end;
	}
	errno = saved_errno;
}

static void moved(struct mapping_change *change, uint64_t to, uint64_t length)
{
	uint64_t end = min_u64(change->end, change->start + length);
	int saved_errno = errno;

	pieces_lock();
	pieces_lose(end, change->end, change->call, change->pins_made);
	if (to != change->start) {
		await_other_threads(to, to + (end - change->start));
		pieces_move(change->start, end, to, change->call, change->pins_made, false);
	}
	pieces_unlock();
	errno = saved_errno;
}

static void put_back(const struct piece *record)
{
	const struct range *aside = &record->actual;
	uint64_t length = aside->end - aside->start;
	struct mapping_change change = { NULL, aside->start, aside->end };
	bool is_used = begin(&change);

	if (record->is_set_aside)
		syscall(SYS_mremap, aside->start, length, length, MREMAP_MAYMOVE | MREMAP_FIXED,
			record->registered.start);
	if (!is_used)
		return;
	pieces_lock();
	pieces_move(aside->start, aside->end, record->registered.start, "mremap", UINT64_MAX,
		    false);
	let_device_in(&change);
	pieces_unlock();
	if (!record->is_set_aside)
		syscall(SYS_munmap, aside->start, length);
}

static void finish(struct mapping_change *change, bool has_failed)
{
	int saved_errno = errno;

	for (const struct piece *record = change->set_aside; has_failed && record;
	     record = record->next)
		if (!record->is_lost)
			put_back(record);
	pieces_lock();
	for (struct piece *record; (record = change->set_aside); piece_free(record)) {
		change->set_aside = record->next;
		if (record->is_lost && !has_failed)
			pieces_lose(record->registered.start, record->registered.end, change->call,
				    change->pins_made);
	}
	let_device_in(change);
	pieces_unlock();
	errno = saved_errno;
}

/* The sanitizer still needs its header, which may share the block's first page. */
static void before_sanitizer_frees(uint64_t block, size_t length)
{
	struct mapping_change change = { "free", page_down(block), page_up(block + length) };

	if (!begin(&change))
		return;
	set_aside(&change, change.start, page_up(block + 1));
	finish(&change, false);
}

void changes_watch(struct mapping_watch *watch)
{
	static const struct mapping_hooks hooks = {
		is_pinned,   begin, set_aside, moved, finish, losses_note, losses_prepare_sweep,
		losses_sweep
	};
	long commands = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);

	has_membarrier = commands > 0 && commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED;
	watch->hooks = &hooks;
	watch->watch_heaps((void (*)(void *))libc_function("free"));
	checkers_watch_frees(before_sanitizer_frees);
}

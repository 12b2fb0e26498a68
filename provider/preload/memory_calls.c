/* The calls that take pages away from an address, where an MR may still have them. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "provider/preload/memory.h"
#include "provider/preload/next.h"

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

EXPORT struct mapping_watch mapping_watch = { .watch_heaps = heaps_watch,
					      .guard_faults = signals_guard,
					      .mask_changes = 1 };

/* Linux refuses an address within a page, and a range that wraps. */
bool change_begin(struct mapping_change *change, const char *call, uint64_t start, uint64_t length)
{
	if (!hooks() || start != page_down(start) || page_up(start + length) <= start)
		return false;
	*change = (struct mapping_change){ call, start, page_up(start + length) };
	return hooks()->begin(change);
}

static bool set_aside(struct mapping_change *change, const char *call, const void *start,
		      size_t length)
{
	if (!change_begin(change, call, (uintptr_t)start, length))
		return false;
	hooks()->set_aside(change, change->start, change->start);
	return true;
}

DECLARE_NEXT(munmap);
EXPORT int munmap(void *start, size_t length)
{
	struct mapping_change change;
	bool is_pinned = set_aside(&change, "munmap", start, length);
	int result = NEXT(munmap)(start, length);

	if (is_pinned)
		hooks()->finish(&change, result);
	return result;
}

#define DEFINE_MMAP(bits) \
	DECLARE_NEXT(mmap##bits); \
	EXPORT void *mmap##bits(void *start, size_t length, int protection, int flags, int fd, \
				off##bits##_t offset) \
	{ \
		struct mapping_change change; \
		bool is_pinned = flags & MAP_FIXED && !(flags & MAP_FIXED_NOREPLACE) && \
				 set_aside(&change, "mmap", start, length); \
		void *result = NEXT(mmap##bits)(start, length, protection, flags, fd, offset); \
\
		if (is_pinned) \
			hooks()->finish(&change, result == MAP_FAILED); \
		return result; \
	}

DEFINE_MMAP()
DEFINE_MMAP(64)

/* The pages move with the mapping, and a NIC goes on using them at their new address. */
DECLARE_NEXT(mremap);
EXPORT void *mremap(void *start, size_t old_length, size_t new_length, int flags, ...)
{
	struct mapping_change source, target;
	bool source_is_pinned, target_is_pinned;
	void *wanted = NULL, *result;
	va_list arguments;

	va_start(arguments, flags);
	if (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))
		wanted = va_arg(arguments, void *);
	va_end(arguments);
	target_is_pinned = flags & MREMAP_FIXED && set_aside(&target, "mremap", wanted, new_length);
	source_is_pinned = change_begin(&source, "mremap", (uintptr_t)start, old_length);
	if (source_is_pinned && new_length && new_length < old_length)
		hooks()->set_aside(&source, source.start + page_up(new_length), 0);
	result = NEXT(mremap)(start, old_length, new_length, flags, wanted);
	if (source_is_pinned && result != MAP_FAILED)
		hooks()->moved(&source, (uintptr_t)result, page_up(new_length));
	if (source_is_pinned)
		hooks()->finish(&source, result == MAP_FAILED);
	if (target_is_pinned)
		hooks()->finish(&target, result == MAP_FAILED);
	return result;
}

/* Only a shared mapping can be mapped a second time, which is what a length of 0 asks for. */
static bool is_shared(uint64_t page)
{
	long twin = syscall(SYS_mremap, page, 0, getpagesize(), MREMAP_MAYMOVE);

	return twin != -1 && !syscall(SYS_munmap, twin, getpagesize());
}

/* MADV_DONTNEED leaves shared pages where they are, and is refused for locked ones. */
static bool drops_pages(uint64_t start, uint64_t length, int advice)
{
	int saved = errno;
	bool drops = !is_shared(start) || !is_shared(page_down(start + length - 1));

	if (drops && advice == MADV_DONTNEED)
		drops = !syscall(SYS_msync, start, length, MS_INVALIDATE) || errno != EBUSY;
	errno = saved;
	return drops;
}

/* MADV_FREE is not among these: Linux does not reclaim a pinned page. */
DECLARE_NEXT(madvise);
EXPORT int madvise(void *start, size_t length, int advice)
{
	bool may_drop = advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED;
	struct mapping_change change;
	int result;

	if ((!may_drop && advice != MADV_REMOVE) ||
	    !change_begin(&change, "madvise", (uintptr_t)start, length))
		return NEXT(madvise)(start, length, advice);
	/* MADV_REMOVE frees the file's pages under every mapping of them, so they need a copy. */
	if (advice == MADV_REMOVE)
		hooks()->set_aside(&change, change.start, change.end);
	else if (drops_pages(change.start, length, advice))
		hooks()->set_aside(&change, change.start, change.start);
	result = NEXT(madvise)(start, length, advice);
	/* ENOMEM tells of a hole, and the advice has been followed around it. */
	hooks()->finish(&change, result && errno != ENOMEM);
	return result;
}

/* The pages stay where they are, but the device's copies will fault on them. */
DECLARE_NEXT(mprotect);
EXPORT int mprotect(void *start, size_t length, int protection)
{
	if (!(protection & PROT_WRITE) && hooks() && !mapping_watch.expects_faults &&
	    hooks()->is_pinned((uintptr_t)start, (uintptr_t)start + length)) {
		mapping_watch.expects_faults = true;
		note_mask_change();
	}
	return NEXT(mprotect)(start, length, protection);
}

static size_t segment_length(int id)
{
	int saved = errno;
	struct shmid_ds status;
	size_t length = shmctl(id, IPC_STAT, &status) ? 0 : status.shm_segsz;

	errno = saved;
	return length;
}

DECLARE_NEXT(shmat);
EXPORT void *shmat(int id, const void *start, int flags)
{
	uint64_t address = (uintptr_t)start;
	struct mapping_change change;
	bool is_pinned = flags & SHM_REMAP &&
			 set_aside(&change, "shmat",
				   (void *)(flags & SHM_RND ? page_down(address) : address),
				   segment_length(id));
	void *result = NEXT(shmat)(id, start, flags);

	if (is_pinned)
		hooks()->finish(&change, result == MAP_FAILED);
	return result;
}

/* The kernel lists a segment's id in place of an inode. Returns 0 if none is attached there. */
static size_t attached_length(const void *start)
{
	int saved = errno;
	FILE *maps = hooks() ? fopen("/proc/thread-self/maps", "rce") : NULL;
	size_t size = 0, length = 0;
	char *line = NULL;

	while (maps && !length && getline(&line, &size, maps) > 0) {
		int inode_at = 0, name_at = 0;

		sscanf(line, "%*s %*s %*s %*s %n%*s /SYSV%n", &inode_at, &name_at);
		if (name_at && strtoull(line, NULL, 16) == (uintptr_t)start)
			length = segment_length((int)strtol(line + inode_at, NULL, 10));
	}
	free(line);
	if (maps)
		fclose(maps);
	errno = saved;
	return length;
}

DECLARE_NEXT(shmdt);
EXPORT int shmdt(const void *start)
{
	struct mapping_change change;
	bool is_pinned = set_aside(&change, "shmdt", start, attached_length(start));
	int result = NEXT(shmdt)(start);

	if (is_pinned)
		hooks()->finish(&change, result);
	return result;
}

DECLARE_NEXT(sbrk);
static bool set_aside_heap(struct mapping_change *change, const char *call, uint64_t new_break)
{
	uint64_t end = (uintptr_t)NEXT(sbrk)(0);

	return new_break && page_up(new_break) < end &&
	       set_aside(change, call, (void *)page_up(new_break), end - page_up(new_break));
}

EXPORT void *sbrk(intptr_t step)
{
	struct mapping_change change;
	bool is_pinned = hooks() && step < 0 &&
			 set_aside_heap(&change, "sbrk", (uintptr_t)NEXT(sbrk)(0) + (uint64_t)step);
	void *result = NEXT(sbrk)(step);

	if (is_pinned)
		hooks()->finish(&change, (uintptr_t)NEXT(sbrk)(0) > change.start);
	return result;
}

/* Linux ignores a break below the heap's start, and glibc then reports success. */
DECLARE_NEXT(brk);
EXPORT int brk(void *new_break)
{
	struct mapping_change change;
	bool is_pinned = hooks() && set_aside_heap(&change, "brk", (uintptr_t)new_break);
	int result = NEXT(brk)(new_break);

	if (is_pinned)
		hooks()->finish(&change, (uintptr_t)NEXT(sbrk)(0) > change.start);
	return result;
}

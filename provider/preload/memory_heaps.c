/*
 * glibc's allocator unmaps memory by calls of its own, which no preload sees. So free() and
 * realloc() read the block's header to learn what may happen: a large block is a mapping to
 * itself, and a small one may let its heap shrink. Other allocators call munmap() and madvise().
 */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "provider/preload/memory.h"
#include "provider/preload/next.h"
#include "transport/base/util.h"

/* What precedes each block. */
struct chunk {
	size_t before; /* the size of a free neighbour, or how much of its mapping lies before it */
	size_t size;   /* with the flags */
};

enum {
	NEIGHBOUR_IN_USE = 1,
	IS_MAPPING = 2,
	IN_THREAD_HEAP = 4,
	CHUNK_FLAGS = 7,
	/* A free that leaves a smaller gap never shrinks a heap. */
	LEAST_GAP_TO_TRIM = 64 << 10,
	MOST_HEAPS_FREED = 32,
};

/* What starts each heap of a thread's arena. Only the arena's first heap is never unmapped. */
#define THREAD_HEAP_SIZE ((uintptr_t)8 * sizeof(long) << 20)
struct thread_heap {
	const void *arena;
	const struct thread_heap *earlier;
	size_t size;
};

extern void *__curbrk;

#define FREE_TRIMS "a free that shrank the heap"

/* The first two are set before the third, and before free() leads to where they are read. */
static void (*libc_free)(void *);
static bool knows_thread_heaps;
static atomic_bool is_watching;

DECLARE_NEXT(free);
DECLARE_NEXT(realloc);

/* Without realloc()'s attributes, by which a compiler takes the header to be out of bounds. */
static void *next_resize(void *block, size_t size)
{
	return ((void *(*)(void *, size_t))next_address(&next_realloc))(block, size);
}

static const struct chunk *chunk_of(const void *block)
{
	return (const struct chunk *)block - 1;
}

static size_t size_of(const struct chunk *chunk)
{
	return chunk->size & ~(size_t)CHUNK_FLAGS;
}

static uint64_t main_heap_end(void)
{
	return (uintptr_t)__atomic_load_n(&__curbrk, __ATOMIC_RELAXED);
}

static uint64_t thread_heap_end(const struct thread_heap *heap)
{
	return (uintptr_t)heap + __atomic_load_n(&heap->size, __ATOMIC_RELAXED);
}

static inline void note_shrinking(uint64_t end, uint64_t old_end, uint64_t pins)
{
	if (__builtin_expect(end < old_end, 0))
		hooks()->lost(page_up(end), page_up(old_end), FREE_TRIMS, pins);
}

static const struct thread_heap *thread_heap_of(const struct chunk *chunk)
{
	return (const struct thread_heap *)((uintptr_t)chunk & -THREAD_HEAP_SIZE);
}

/* free(block), or realloc(block, *size). */
static inline void *pass_on(void *block, const size_t *size)
{
	if (size)
		return next_resize(block, *size);
	libc_free(block);
	return NULL;
}

static bool may_trim(const struct chunk *chunk)
{
	const struct chunk *next = (const void *)((const char *)chunk + size_of(chunk));

	return (chunk->size & NEIGHBOUR_IN_USE ? 0 : chunk->before) + size_of(chunk) +
		       size_of(next) >=
	       LEAST_GAP_TO_TRIM;
}

/* Returns how much of the heap is left, by a call that fails if that is none. */
static size_t remains_of(const struct thread_heap *heap, const void *arena)
{
	int saved = errno;
	struct thread_heap now = { 0 };

	if (process_vm_readv(gettid(), &(struct iovec){ &now, sizeof(now) }, 1,
			     &(struct iovec){ (void *)heap, sizeof(now) }, 1, 0) < 0 &&
	    errno != EFAULT)
		now = (struct thread_heap){ arena, NULL, THREAD_HEAP_SIZE };
	errno = saved;
	return now.arena == arena ? now.size : 0;
}

/* A later heap is unmapped once it is empty, and then the one before it may shrink or go too. */
__attribute__((noinline)) static void *release_in_later_heap(void *block, const size_t *size)
{
	const struct thread_heap *heaps[MOST_HEAPS_FREED], *heap = thread_heap_of(chunk_of(block));
	uint64_t pins = pins_made(), lowest = UINT64_MAX, highest = 0;
	const void *arena = heap->arena;
	size_t count = 0, remains = 0;
	void *result;

	if (!may_trim(chunk_of(block)))
		return pass_on(block, size);
	for (; heap && count < ARRAY_SIZE(heaps); heap = heap->earlier) {
		heaps[count++] = heap;
		lowest = min_u64(lowest, (uintptr_t)heap);
		highest = max_u64(highest, (uintptr_t)heap);
	}
	if (!hooks()->is_pinned(lowest, highest + THREAD_HEAP_SIZE))
		return pass_on(block, size);
	result = pass_on(block, size);
	for (size_t i = 0; i < count && !remains; i++) {
		remains = remains_of(heaps[i], arena);
		note_shrinking((uintptr_t)heaps[i] + remains,
			       (uintptr_t)heaps[i] + THREAD_HEAP_SIZE, pins);
	}
	return result;
}

/* realloc() moves a mapping by mremap(). If that fails it sets errno, and copies the block. */
static void *resize_mapping(struct mapping_change *change, void *block, size_t size)
{
	int saved = errno;
	const struct chunk *chunk;
	void *result;

	errno = 0;
	result = next_resize(block, size);
	if (!result)
		return NULL;
	chunk = chunk_of(result);
	if (result == block || (!errno && chunk->size & IS_MAPPING))
		hooks()->moved(change, (uintptr_t)chunk - chunk->before,
			       chunk->before + size_of(chunk));
	else
		hooks()->moved(change, change->start, 0);
	errno = saved;
	return result;
}

__attribute__((noinline)) static void *release_mapping(void *block, const size_t *size)
{
	const struct chunk *chunk = chunk_of(block);
	struct mapping_change change;
	void *result;

	if (!change_begin(&change, size ? "realloc" : "free", (uintptr_t)chunk - chunk->before,
			  chunk->before + size_of(chunk)))
		return pass_on(block, size);
	if (size && *size) {
		result = resize_mapping(&change, block, *size);
	} else {
		/* glibc has yet to read the header. */
		hooks()->set_aside(&change, change.start, page_up((uintptr_t)block));
		result = pass_on(block, size);
	}
	hooks()->finish(&change, false);
	return result;
}

static inline void *release(void *block, const size_t *size)
{
	size_t flags = chunk_of(block)->size & (IS_MAPPING | IN_THREAD_HEAP);
	const struct thread_heap *heap = thread_heap_of(chunk_of(block));
	uint64_t pins = pins_made(), end;
	void *result;

	if (!flags) {
		end = main_heap_end();
		result = pass_on(block, size);
		note_shrinking(main_heap_end(), end, pins);
		return result;
	}
	if (flags & IS_MAPPING)
		return release_mapping(block, size);
	if (!knows_thread_heaps)
		return pass_on(block, size);
	if (heap->earlier)
		return release_in_later_heap(block, size);
	end = thread_heap_end(heap);
	result = pass_on(block, size);
	note_shrinking(thread_heap_end(heap), end, pins);
	return result;
}

/* Fast bins take chunks up to this size, and freeing into one shrinks nothing. */
#define LARGEST_FAST_CHUNK (16 * sizeof(size_t))

__attribute__((noinline)) static void free_and_look(void *block)
{
	release(block, NULL);
}

static void free_watched(void *block)
{
	if (block && chunk_of(block)->size > LARGEST_FAST_CHUNK + CHUNK_FLAGS)
		free_and_look(block);
	else
		libc_free(block);
}

static void free_before_start(void *block);
static void (*_Atomic free_by)(void *) = free_before_start;

/* dlsym() frees the text of an earlier error, and does so again after it is re-entered. */
static void free_before_start(void *block)
{
	static _Thread_local volatile bool is_looking_up __attribute__((tls_model("initial-exec")));
	void (*unset)(void *) = free_before_start, (*next)(void *);

	if (is_looking_up)
		return;
	is_looking_up = true;
	next = NEXT(free);
	is_looking_up = false;
	atomic_compare_exchange_strong(&free_by, &unset, next);
	next(block);
}

/* Every program pays for this, so it is one jump. */
EXPORT void free(void *block)
{
	atomic_load_explicit(&free_by, memory_order_acquire)(block);
}

void heaps_watch(void (*glibc_free)(void *))
{
	const char *tunables = getenv("GLIBC_TUNABLES");

	if (NEXT(free) != glibc_free)
		return;
	/* Huge pages give heaps another size. */
	knows_thread_heaps = !tunables || !strstr(tunables, "hugetlb");
	libc_free = glibc_free;
	is_watching = true;
	free_by = free_watched;
}

EXPORT void *realloc(void *block, size_t size)
{
	if (!block || !atomic_load_explicit(&is_watching, memory_order_acquire))
		return next_resize(block, size);
	return release(block, &size);
}

/* It drops the pages of every free block. */
DECLARE_NEXT(malloc_trim);
EXPORT int malloc_trim(size_t pad)
{
	uint64_t pins = pins_made();
	int has_released;

	if (!is_watching)
		return NEXT(malloc_trim)(pad);
	hooks()->before_sweep();
	has_released = NEXT(malloc_trim)(pad);
	if (has_released)
		hooks()->sweep("malloc_trim", pins);
	return has_released;
}

#include "provider/memory/checkers.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* The sanitizers give each larger block a mapping of its own. */
#define LARGEST_SIZE_CLASS (128 << 10)

static struct {
	void *(*first_poisoned)(void *start, size_t length);
	void (*report)(void *pc, void *bp, void *sp, void *address, int writes, size_t length);
	int (*owns)(const volatile void *block);
	size_t (*size_of)(const volatile void *block);
	void (*before_free)(uint64_t block, size_t length);
} sanitizer;

bool runs_under_valgrind(void)
{
	const char *preload = getenv("LD_PRELOAD");

	return preload && strstr(preload, "/vgpreload_");
}

static void *find(const char *name)
{
	void *function = dlsym(RTLD_DEFAULT, name);

	if (!function)
		dlerror(); /* or the program would take the error for its own */
	return function;
}

void *libc_function(const char *name)
{
	void *libc = dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD);

	return libc ? dlsym(libc, name) : NULL;
}

/*
 * Sending bytes that were never set is no error on a NIC. valgrind takes what the kernel has
 * written for set, so the second copy keeps it from blaming our sendmsg(). The first one faults, or
 * is reported, if the memory is gone.
 */
static void *fetch_as_defined(void *to, const void *from, size_t length)
{
	memcpy(to, from, length);
	process_vm_readv(getpid(), &(struct iovec){ to, length }, 1,
			 &(struct iovec){ (void *)from, length }, 1, 0);
	return to;
}

static void check_with_asan(uint64_t address, size_t length, bool writes)
{
	void *bad = sanitizer.first_poisoned((void *)(uintptr_t)address, length);

	if (bad)
		sanitizer.report(__builtin_return_address(0), __builtin_frame_address(0), &bad, bad,
				 writes, length);
}

struct checkers checkers_find(void)
{
	struct checkers checkers = { memcpy };
	void *plain_copy = find("__tsan_init") ? libc_function("memcpy") : NULL;

	if (runs_under_valgrind())
		checkers.fetch = fetch_as_defined;
	/* A peer's word orders a WRITE or READ, which TSan cannot know. So it is shown no copy. */
	if (plain_copy)
		checkers.fetch = (__typeof__(checkers.fetch))plain_copy;
	sanitizer.first_poisoned = find("__asan_region_is_poisoned");
	sanitizer.report = find("__asan_report_error");
	if (sanitizer.first_poisoned && sanitizer.report)
		checkers.check = check_with_asan;
	return checkers;
}

static void on_malloc(const volatile void *block, size_t length)
{
}

static void on_free(const volatile void *block)
{
	size_t length = sanitizer.owns(block) ? sanitizer.size_of(block) : 0;

	if (length > LARGEST_SIZE_CLASS)
		sanitizer.before_free((uintptr_t)block, length);
}

void checkers_watch_frees(void (*before_free)(uint64_t block, size_t length))
{
	int (*install)(__typeof__(&on_malloc), __typeof__(&on_free)) =
		find("__sanitizer_install_malloc_and_free_hooks");

	sanitizer.owns = find("__sanitizer_get_ownership");
	sanitizer.size_of = find("__sanitizer_get_allocated_size");
	sanitizer.before_free = before_free;
	if (install && sanitizer.owns && sanitizer.size_of)
		install(on_malloc, on_free);
}

#include "provider/preload/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

#define HIDDEN __attribute__((visibility("hidden")))

/* The linker marks the ends of the section. */
extern HIDDEN struct next_function first_function[] __asm__("__start_next_functions");
extern HIDDEN struct next_function end_of_functions[] __asm__("__stop_next_functions");

void *next_look_up(struct next_function *next)
{
	int saved = errno;
	void *address = next->version ? dlvsym(RTLD_NEXT, next->name, next->version) : NULL;

	if (!address)
		address = dlsym(RTLD_NEXT, next->name);
	atomic_store_explicit(&next->address, address, memory_order_relaxed);
	errno = saved;
	return address;
}

__attribute__((constructor)) static void look_up_all(void)
{
	for (struct next_function *next = first_function; next != end_of_functions; next++)
		next_address(next);
}

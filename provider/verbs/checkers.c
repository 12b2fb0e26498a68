#include "provider/verbs/checkers.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

bool runs_under_valgrind(void)
{
	const char *preload = getenv("LD_PRELOAD");

	return preload && strstr(preload, "/vgpreload_");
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

/* A peer's word orders a WRITE or READ, which ThreadSanitizer cannot know. So it sees no copy. */
static void hide_copies(struct dma *dma)
{
	void *libc = dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD);
	void *copy = libc ? dlsym(libc, "memcpy") : NULL;

	if (copy)
		dma->fetch = dma->store = (__typeof__(dma->fetch))copy;
}

struct dma dma_choose(void)
{
	struct dma dma = { memcpy, memcpy };

	if (runs_under_valgrind())
		dma.fetch = fetch_as_defined;
	if (dlsym(RTLD_DEFAULT, "__tsan_init"))
		hide_copies(&dma);
	else
		dlerror(); /* is not the program's */
	return dma;
}

/*
 * A preload that says when rdma_listen() has succeeded, which nothing outside the program shows.
 * A script that waits for the line can start the client with neither a sleep nor a retry.
 */
#include <dlfcn.h>
#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdlib.h>

typedef int listen_fn(struct rdma_cm_id *id, int backlog);

__attribute__((visibility("default"))) int rdma_listen(struct rdma_cm_id *id, int backlog)
{
	/* RTLD_NEXT would miss a librdmacm that came with a plugin, as DAPL's does. */
	void *library = dlopen("librdmacm.so.1", RTLD_NOW | RTLD_NOLOAD);
	int result;

	if (!library)
		errx(EXIT_FAILURE, "librdmacm is not loaded");
	result = ((listen_fn *)dlsym(library, "rdma_listen"))(id, backlog);
	if (!result)
		warnx("rdma_listen has succeeded");
	return result;
}

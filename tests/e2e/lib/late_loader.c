/*
 * late_loader MODULE: knows nothing of RDMA until it loads libibverbs by dlopen(), as Python and
 * NCCL do. It lists the devices, unloads the library, and then runs a module's main().
 */
#include <dlfcn.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>

#define LIBRARY "libibverbs.so.1"
#define FIND(library, function) ((__typeof__(&(function)))find(library, #function))

static void *load(const char *name)
{
	void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		errx(1, "%s", dlerror());
	return library;
}

static void *find(void *library, const char *name)
{
	void *function = dlsym(library, name);

	if (!function)
		errx(1, "%s", dlerror());
	return function;
}

int main(int argc, char **argv)
{
	struct ibv_context *context;
	struct ibv_device **devices;
	void *verbs;

	if (argc != 2 || dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD))
		errx(2, "usage: late_loader MODULE, without " LIBRARY " loaded");
	verbs = load(LIBRARY);
	devices = FIND(verbs, ibv_get_device_list)(NULL);
	context = devices && *devices ? FIND(verbs, ibv_open_device)(*devices) : NULL;
	if (!context)
		errx(1, "no device");
	printf("opened %s\n", context->device->name);
	fflush(stdout);
	FIND(verbs, ibv_close_device)(context);
	FIND(verbs, ibv_free_device_list)(devices);
	dlclose(verbs);
	return FIND(load(argv[1]), main)(1, argv + 1);
}

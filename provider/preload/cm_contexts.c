/* librdmacm refuses a PD of another context before the device hears of it, so it is told here. */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>

#include "provider/os/output.h"
#include "provider/preload/channels.h"
#include "provider/preload/next.h"

/* Its first member, which is all that is needed of librdmacm's header. */
struct rdma_cm_id {
	struct ibv_context *verbs;
};

EXPORT int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr);

/* Looks in a library that is already loaded, and in those that it needs. */
static void *find_from(const char *library)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	void *function = handle ? dlsym(handle, "rdma_create_qp") : NULL;

	if (handle)
		dlclose(handle);
	return function == (void *)rdma_create_qp ? NULL : function;
}

/* A plugin's librdmacm is out of RTLD_NEXT's sight, and may be a private copy by another name. */
static void *find_original(const void *caller)
{
	void *function = dlsym(RTLD_NEXT, "rdma_create_qp");
	Dl_info info;

	if (!function && dladdr(caller, &info))
		function = find_from(info.dli_fname);
	return function ? function : find_from("librdmacm.so.1");
}

static void explain_mismatch(const struct rdma_cm_id *id, const struct ibv_pd *pd)
{
	static atomic_bool has_told;

	if (channel_settings()->quiet || atomic_exchange(&has_told, true))
		return;
	if (!id->verbs)
		output_say("rdma_create_qp failed: Invalid argument (22). The id has no device "
			   "yet. Wait for ADDR_RESOLVED; a server uses the id of the "
			   "CONNECT_REQUEST, not the listener's.");
	else
		output_say("rdma_create_qp failed: Invalid argument (22). The PD belongs to "
			   "another context (of %s) than the id (of %s). Make the PD and the CQs "
			   "in id->verbs, not in a context from ibv_open_device.",
			   pd->context->device->name, id->verbs->device->name);
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	__typeof__(&rdma_create_qp) original = find_original(__builtin_return_address(0));

	if (!original) {
		errno = ENOSYS;
		return -1;
	}
	if (pd && pd->context != id->verbs)
		explain_mismatch(id, pd);
	return original(id, pd, attr);
}

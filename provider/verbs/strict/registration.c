#include "provider/verbs/strict/registration.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "provider/os/mappings.h"
#include "provider/verbs/call.h"
#include "provider/verbs/strict/checks.h"

#define WRITING_RIGHTS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

static uint64_t whole_pages(uint64_t address, uint64_t length)
{
	return length ? page_down(address + length - 1) - page_down(address) +
				(uint64_t)getpagesize()
		      : 0;
}

bool is_mapped(uint64_t address)
{
	unsigned char is_resident;

	return !syscall(SYS_mincore, page_down(address), 1, &is_resident);
}

static void add_size(struct line *line, uint64_t bytes)
{
	static const char *const units[] = { "bytes", "KiB", "MiB", "GiB" };
	size_t unit = 0;

	for (; bytes && !(bytes % 1024) && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= 1024;
	line_add(line, "%" PRIu64 " %s", bytes, units[unit]);
}

static void explain_limit(struct device *device, uint64_t asked, uint64_t held)
{
	struct line line = { 0 };

	line_add(&line, "%s failed: %s (%d). ", current_call.verb, strerror(ENOMEM), ENOMEM);
	add_size(&line, asked);
	line_add(&line, " asked, ");
	add_size(&line, held);
	line_add(&line, " registered, limit ");
	add_size(&line, device->settings.memlock);
	line_add(&line, " (--memlock; on hardware, ulimit -l). Each MR counts in whole pages, even "
			"those that another has. Register less, or raise the limit.");
	explain(device, (uintptr_t)explain_limit, &line);
}

int registration_charge(struct device *device, const struct region_attr *attr,
			const struct registration *replaced, struct registration *registration)
{
	uint64_t asked = whole_pages(attr->address, attr->length);
	uint64_t limit = device->settings.memlock;
	uint64_t held;
	bool fits;

	if (!device->settings.has_memlock || attr->access & IBV_ACCESS_ON_DEMAND)
		return 0;
	device_lock(device);
	held = device->locked_bytes - (replaced ? replaced->locked_bytes : 0);
	fits = asked <= limit && held <= limit - asked;
	if (fits)
		device->locked_bytes += registration->locked_bytes = asked;
	else
		explain_limit(device, asked, held);
	device_unlock(device);
	return fits ? 0 : -ENOMEM;
}

static bool fork_is_initialized(void)
{
	void *library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
	enum ibv_fork_status (*ask)(void) =
		library ? (enum ibv_fork_status(*)(void))dlsym(library, "ibv_is_fork_initialized")
			: NULL;
	bool is_initialized = ask && ask() == IBV_FORK_ENABLED;

	if (library)
		dlclose(library);
	return is_initialized;
}

void registration_watch(struct device *device, struct registration *registration,
			struct region *region)
{
	int saved_errno = errno;

	if (!device->strict || !region->length || region->access & IBV_ACCESS_ON_DEMAND)
		return;
	registration->site = site_here();
	registration->is_kept_from_child = fork_is_initialized();
	errno = saved_errno;
	device_lock(device);
	registration->region = region;
	list_append(&device->registrations, &registration->link);
	device_unlock(device);
}

void registration_end(struct device *device, struct registration *registration)
{
	device->locked_bytes -= registration->locked_bytes;
	if (registration->region)
		list_remove(&registration->link);
	*registration = (struct registration){ 0 };
}

void registration_note_access(struct engine *engine, const struct region *region,
			      const struct access *access, uint64_t address)
{
	if (access->right & WRITING_RIGHTS)
		buffers_note_write(container_of(engine, struct device, engine)->strict, address,
				   access->length);
}

void strict_before_fork(struct device *device)
{
	list_for_each(node, &device->registrations) {
		const struct registration *registration =
			container_of(node, struct registration, link);
		const struct region *region = registration->region;
		uint64_t end = region->address + region->length;
		uint64_t page = page_down(
			page_down(region->address) == region->address ? end : region->address);
		struct line line = { 0 };

		if (!registration->is_kept_from_child || page == end ||
		    device->state == DEVICE_INHERITED)
			continue;
		line_add(&line,
			 "A fork after ibv_fork_init, with MR 0x%x covering %" PRIu64
			 " bytes of page 0x%" PRIx64 ". The child loses the whole page.",
			 region->lkey,
			 min_u64(end, page + (uint64_t)getpagesize()) -
				 max_u64(region->address, page),
			 page);
		report(device, CHECK_FORK_SPLITS_PAGE, &registration->site, &line);
	}
}

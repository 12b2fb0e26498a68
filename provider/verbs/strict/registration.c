/*
 * To tell a mapping from a later one at the same address, registered ranges get a NUMA policy that
 * is as good as none: "allocate locally". It goes with the mapping, and one system call reads it.
 */
#include "provider/verbs/strict/registration.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "provider/verbs/call.h"
#include "provider/verbs/strict/checks.h"

#define WRITING_RIGHTS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

static uint64_t page_of(uint64_t address)
{
	return address & ~((uint64_t)getpagesize() - 1);
}

static uint64_t whole_pages(uint64_t address, uint64_t length)
{
	return length ? page_of(address + length - 1) - page_of(address) + (uint64_t)getpagesize()
		      : 0;
}

bool is_mapped(uint64_t address)
{
	unsigned char is_resident;

	return !syscall(SYS_mincore, page_of(address), 1, &is_resident);
}

static bool has_mark(uint64_t address)
{
	int policy = MPOL_DEFAULT;

	syscall(SYS_get_mempolicy, &policy, NULL, 0, address, MPOL_F_ADDR);
	return policy != MPOL_DEFAULT;
}

static bool has_marks(uint64_t first, uint64_t last)
{
	return has_mark(first) && (page_of(first) == page_of(last) || has_mark(last));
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

/* The mark that is about to be made would hide that older MRs have lost their memory. */
static void note_replaced(struct device *device, const struct region *newer)
{
	list_for_each(node, &device->registrations) {
		struct registration *older = container_of(node, struct registration, link);
		uint64_t start = max_u64(page_of(newer->address), page_of(older->region->address));
		uint64_t last =
			min_u64(page_of(newer->address + newer->length - 1),
				page_of(older->region->address + older->region->length - 1));

		if (older->is_marked && start <= last && !has_marks(start, last))
			older->is_replaced = true;
	}
}

static bool mark(struct device *device, const struct region *region)
{
	unsigned long nodes[1024 / (8 * sizeof(long))] = { 0 };
	int policy = MPOL_DEFAULT;

	if (syscall(SYS_get_mempolicy, &policy, nodes, 8 * sizeof(nodes), region->address,
		    MPOL_F_ADDR)) {
		struct line line = { 0 };

		line_add(&line,
			 "--strict cannot tell when registered memory is mapped anew, since "
			 "get_mempolicy fails here: %s.",
			 strerror(errno));
		if (!device->cannot_mark)
			explain(device, (uintptr_t)mark, &line);
		device->cannot_mark = true;
		return false;
	}
	/* A policy of the program's own is as good a mark. */
	return !syscall(SYS_mbind, page_of(region->address),
			whole_pages(region->address, region->length),
			policy == MPOL_DEFAULT ? MPOL_LOCAL : policy, nodes, 8 * sizeof(nodes),
			0) &&
	       has_marks(region->address, region->address + region->length - 1);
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
	note_replaced(device, region);
	registration->is_marked = mark(device, region);
	registration->region = region;
	region->owner = registration;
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

static bool is_intact(const struct registration *registration, uint64_t first, uint64_t last)
{
	if (registration->is_marked)
		return !registration->is_replaced && has_marks(first, last);
	return is_mapped(first) && is_mapped(last);
}

static const char *use_of(const struct access *access)
{
	if (access->right & IBV_ACCESS_REMOTE_WRITE)
		return "A remote WRITE";
	if (access->right & IBV_ACCESS_REMOTE_READ)
		return "A remote READ";
	if (access->right & IBV_ACCESS_REMOTE_ATOMIC)
		return "A remote atomic";
	return access->right ? "A receive or a response" : "A send request";
}

static void report_unmapped(struct device *device, const struct registration *registration,
			    const struct access *access, uint64_t address)
{
	const struct work_request *request = device->strict->being_recorded;
	const struct region *region = registration->region;
	struct line line = { 0 };

	line_add(&line, "MR 0x%x (0x%" PRIx64 ", ", region->lkey, region->address);
	add_size(&line, region->length);
	line_add(&line, ") was unmapped while registered%s. %s",
		 is_mapped(address) ? ", and other memory is there now" : "", use_of(access));
	if (access->qpn)
		line_add(&line, " to QP 0x%06x", access->qpn);
	else if (request)
		line_add(&line, ", wr_id %s,", wr_id_words(request->wr_id).text);
	line_add(&line, " then used %" PRIu64 " bytes at offset %" PRIu64 ".", access->length,
		 address - region->address);
	report(device, CHECK_MEMORY_UNMAPPED, &registration->site, &line);
}

void registration_note_access(struct engine *engine, const struct region *region,
			      const struct access *access, uint64_t address)
{
	struct device *device = container_of(engine, struct device, engine);
	const struct registration *registration = (region->parent ? region->parent : region)->owner;

	if (access->right & WRITING_RIGHTS)
		buffers_note_write(device->strict, address, access->length);
	if (registration && registration->region && !device->strict->is_comparing &&
	    !is_intact(registration, address, address + access->length - 1))
		report_unmapped(device, registration, access, address);
}

void strict_before_fork(struct device *device)
{
	list_for_each(node, &device->registrations) {
		const struct registration *registration =
			container_of(node, struct registration, link);
		const struct region *region = registration->region;
		uint64_t end = region->address + region->length;
		uint64_t page = page_of(
			page_of(region->address) == region->address ? end : region->address);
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

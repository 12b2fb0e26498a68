#include "provider/verbs/explain/old_pages.h"

#include "provider/verbs/mr.h"
#include "provider/verbs/strict/checks.h"

static const char *use_of(uint64_t right)
{
	if (right & IBV_ACCESS_REMOTE_WRITE)
		return "A remote WRITE";
	if (right & IBV_ACCESS_REMOTE_READ)
		return "A remote READ";
	if (right & IBV_ACCESS_REMOTE_ATOMIC)
		return "A remote atomic";
	return right ? "A receive or a response" : "A send request";
}

void explain_old_pages(struct device *device, const struct event *event)
{
	const struct fault *fault = &event->fault;
	const struct region *keyed = region_find(&device->engine, fault->key);
	const struct region *region = keyed->parent ? keyed->parent : keyed;
	struct registration *registration = &((struct verbs_mr *)region->owner)->registration;
	const struct work_request *request = device->strict ? device->strict->being_recorded : NULL;
	uint64_t address = keyed->address + (fault->address - keyed->iova);
	struct line line = { 0 };

	/* A request that fails for it is explained as a failure. */
	if (registration->was_explained ||
	    (device->strict ? device->strict->is_comparing : fault->cause != CAUSE_NONE))
		return;
	registration->was_explained = true;
	line_add(&line,
		 "MR 0x%x (0x%" PRIx64 ", %" PRIu64
		 " bytes) was unmapped by %s while registered%s. %s",
		 region->lkey, region->address, region->length, fault->field,
		 is_mapped(address) ? ", and other memory is there now" : "",
		 use_of(fault->wanted));
	if (event->qpn)
		line_add(&line, " to QP 0x%06x", event->qpn);
	else if (request)
		line_add(&line, ", wr_id %s,", wr_id_words(request->wr_id).text);
	line_add(&line, " then used %" PRIu64 " bytes at offset %" PRIu64 ".", fault->seen,
		 address - region->address);
	if (device->strict) {
		report(device, CHECK_MEMORY_UNMAPPED, &registration->site, &line);
		return;
	}
	line_add(&line, " As on a NIC, that went to the old pages, not to that address. Deregister "
			"memory before it is freed, and drop it from any registration cache.");
	explain(device, mix((uintptr_t)explain_old_pages, (uintptr_t)fault->field), &line);
}

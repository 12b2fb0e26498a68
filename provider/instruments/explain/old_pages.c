#include "provider/instruments/explain/old_pages.h"

#include <inttypes.h>

#include "provider/os/pages.h"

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

void explain_old_pages(struct explainer *explainer, const struct event *event)
{
	const struct fault *fault = &event->fault;
	struct region_view keyed, mr;
	struct explained_mr *state;
	struct line line = { 0 };
	uint64_t address;

	region_look_up(engine_of(explainer), fault->key, &keyed);
	region_look_up(engine_of(explainer), keyed.mr_lkey, &mr);
	state = object_state(&explainer->instrument, mr.owner);
	if (state->was_explained)
		return;
	state->was_explained = true;
	address = keyed.address + (fault->address - keyed.iova);
	line_add(&line,
		 "MR 0x%x (0x%" PRIx64 ", %" PRIu64
		 " bytes) was unmapped by %s while registered%s. %s",
		 mr.lkey, mr.address, mr.length, fault->field,
		 page_is_mapped(address) ? ", and other memory is there now" : "",
		 use_of(fault->wanted));
	if (event->qpn)
		line_add(&line, " to QP 0x%06x", event->qpn);
	else if (!fault->wanted)
		line_add(&line, ", wr_id %s,", wr_id_words(event->wr_id).text);
	line_add(&line, " then used %" PRIu64 " bytes at offset %" PRIu64 ".", fault->seen,
		 address - mr.address);
	nic_diagnose(
		nic_of(explainer),
		&(struct diagnosis){
			fault->cause ? DIAGNOSIS_LOST_PAGES : DIAGNOSIS_OLD_PAGES, mr.owner, &line,
			"As on a NIC, that went to the old pages, not to that address. Deregister "
			"memory before it is freed, and drop it from any registration cache.",
			(uintptr_t)fault->field });
}

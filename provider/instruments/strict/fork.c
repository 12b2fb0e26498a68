/* After ibv_fork_init, a child lacks every page that an MR touches, with whatever else is on it. */
#include "provider/instruments/strict/checks.h"

static void check_region(struct strict *strict, const struct object *object)
{
	const struct strict_mr *state = object_state(&strict->instrument, object);
	struct region_view mr = region_view(object->region);
	uint64_t end = mr.address + mr.length;
	uint64_t page = page_down(page_down(mr.address) == mr.address ? end : mr.address);
	struct line line = { 0 };

	if (page == end || !mr.is_pinned)
		return;
	line_add(&line,
		 "A fork after ibv_fork_init, with MR 0x%x covering %" PRIu64
		 " bytes of page 0x%" PRIx64 ". The child loses the whole page.",
		 mr.lkey, min_u64(end, page + (uint64_t)getpagesize()) - max_u64(mr.address, page),
		 page);
	report(strict, CHECK_FORK_SPLITS_PAGE, &state->registered, &line);
}

void fork_check_regions(struct instrument *self)
{
	struct strict *strict = strict_of(self);

	if (nic_state(self->nic) == NIC_INHERITED || !strict->fork_status ||
	    strict->fork_status() != IBV_FORK_ENABLED)
		return;
	for (struct object *mr = NULL; (mr = nic_next_object(self->nic, mr, BIT(OBJECT_MR)));)
		check_region(strict, mr);
}

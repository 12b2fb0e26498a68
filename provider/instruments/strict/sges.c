/* SGEs that one NIC takes and another does not. */
#include "provider/instruments/strict/checks.h"

static void check_length(struct strict *strict, const struct event *post, uint32_t index)
{
	struct line line = { 0 };

	if (post->sges[index].length)
		return;
	line_add_request(&line, post->qpn, post->wr_id);
	line_add(&line, " (%s) has length 0 in sg_list[%u], which some NICs take for 2 GiB.",
		 post->opcode == OPCODE_RECEIVE ? "receive" : wr_opcode_name(post->opcode), index);
	report(strict, CHECK_EMPTY_SGE, post_site(strict), &line);
}

/* One that is wholly outside fails with the first byte that arrives, and is explained then. */
static void check_bounds(struct strict *strict, const struct event *post, uint32_t index)
{
	const struct ibv_sge *sge = &post->sges[index];
	struct region_view region;
	struct line line = { 0 };
	uint64_t offset;

	if (!region_look_up(engine_of(strict), sge->lkey, &region) || region.lkey != sge->lkey)
		return;
	offset = sge->addr - region.iova;
	if (offset >= region.length || sge->length <= region.length - offset)
		return;
	line_add_request(&line, post->qpn, post->wr_id);
	line_add(&line,
		 " has %u bytes at offset %" PRIu64 " in sg_list[%u], but its MR (lkey 0x%x) has "
		 "%" PRIu64 ": %" PRIu64 " too few.",
		 sge->length, offset, index, sge->lkey, region.length,
		 sge->length - (region.length - offset));
	report(strict, CHECK_RECEIVE_PAST_MR, post_site(strict), &line);
}

void sges_check_post(struct strict *strict, const struct event *post)
{
	for (uint32_t i = 0; i < post->sge_count; i++) {
		check_length(strict, post, i);
		if (post->opcode == OPCODE_RECEIVE)
			check_bounds(strict, post, i);
	}
}

#include "tools/capture/decode/filter.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "pcap/read/reader.h"

const struct flow *sort_frame(struct flows *flows, const struct rdma_frame *frame)
{
	enum service service = opcode_service(frame->packet.opcode);

	flows->sighting = (struct sighting){ 0 };
	if (frame->is_cm)
		flows_add_cm(flows, frame);
	if (frame->form == FORM_NO_BTH || service == SERVICE_UD)
		return NULL;
	if (frame_has_opcode(frame) && service != SERVICE_CNP)
		return flows_add(flows, frame);
	return flows_find(flows, &frame->envelope.source, &frame->envelope.destination,
			  frame->packet.dest_qp);
}

static bool flow_has_qp(const struct flow *flow, uint32_t qp)
{
	return flow->dest_qp == qp || (flow->peer && flow->peer->dest_qp == qp);
}

static bool can_be_read_twice(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && !stat(path, &status) && S_ISREG(status.st_mode);
}

bool filter_init(struct filter *filter, const struct options *options, const char *path)
{
	const struct rdma_frame *frame;
	struct reader reader;

	filter->is_on = options->has_qp;
	filter->qp = options->qp;
	if (!filter->is_on)
		return true;
	filter->wanted = calloc(MAX_FLOWS, sizeof(bool));
	if (!flows_init(&filter->preview, 0) || !filter->wanted)
		return false;
	if (!can_be_read_twice(path) ||
	    !reader_open(&reader, path,
			 options->settings.port ? options->settings.port : ROCE_PORT))
		return true;
	while ((frame = reader_next(&reader)))
		sort_frame(&filter->preview, frame);
	reader_close(&reader);
	list_for_each(node, &filter->preview.all) {
		const struct flow *flow = container_of(node, struct flow, link);

		filter->wanted[flow->index] = flow_has_qp(flow, filter->qp);
	}
	return true;
}

void filter_release(struct filter *filter)
{
	if (filter->is_on)
		flows_release(&filter->preview);
	free(filter->wanted);
}

static bool exchange_has_qp(const struct exchange *exchange, uint32_t qp)
{
	return exchange && (exchange->client_qpn == qp || (qp && exchange->server_qpn == qp));
}

bool filter_passes_flow(const struct filter *filter, const struct flow *flow)
{
	return !filter->is_on || filter->wanted[flow->index] || flow_has_qp(flow, filter->qp);
}

bool filter_passes(const struct filter *filter, const struct flows *flows,
		   const struct rdma_frame *frame, const struct flow *flow)
{
	const struct packet *packet = &frame->packet;
	uint32_t qp = filter->qp;

	if (!filter->is_on)
		return true;
	if (flow)
		return filter_passes_flow(filter, flow);
	if (frame->is_cm && (exchange_has_qp(flows_find_exchange(flows, frame), qp) ||
			     exchange_has_qp(flows_find_exchange(&filter->preview, frame), qp)))
		return true;
	if (frame->form == FORM_DECODED && packet_has(packet, HAS_DETH) && packet->source_qp == qp)
		return true;
	return frame->form != FORM_NO_BTH && packet->dest_qp == qp;
}

#include "provider/verbs/inspect/describe.h"

#include "provider/text/names.h"
#include "provider/verbs/cq.h"
#include "provider/verbs/inspect/waiting.h"
#include "transport/base/address.h"

struct report {
	bool json;
	int fd;
};

static void add_cq(struct record *record, const char *key, const struct cq *cq)
{
	if (cq)
		record_number(record, key,
			      container_of(cq->owner, struct verbs_cq, object)->verbs.handle);
}

static void add_queues(struct record *record, const struct qp *qp)
{
	if (qp->send_cq) {
		record_number(record, "sends", qp->sq.posted - qp->sq.completed);
		record_number(record, "send_room", qp->sq.room);
		record_number(record, "max_send_wr", qp->attr.cap.max_send_wr);
	}
	if (qp->srq) {
		record_number(record, "srq", qp->srq->entry.id);
	} else if (qp->receive_cq) {
		record_number(record, "receives", receive_queue_count(&qp->rq));
		record_number(record, "max_recv_wr", qp->rq.max_wr);
	}
	add_cq(record, "send_cq", qp->send_cq);
	add_cq(record, "recv_cq", qp->receive_cq);
}

static void describe_qp(const struct report *report, struct table_entry *entry)
{
	const struct qp *qp = container_of(entry, struct qp, entry);
	struct record record;

	record_begin(&record, report->json, "qp");
	record_qpn(&record, "qpn", qp_number(qp));
	record_text(&record, "type", qp_type_name(qp->type));
	record_text(&record, "state", state_name(qp_state(qp)));
	if (qp->service == SERVICE_UD) {
		record_hex(&record, "qkey", qp->attr.qkey);
	} else if (qp->route.dest_qp || qp->lane) {
		record_text(&record, "peer", address_text(&qp->route.destination).text);
		record_qpn(&record, "peer_qpn", qp->route.dest_qp);
		record_number(&record, "send_psn", qp->requester.send_psn & PSN_MASK);
		record_number(&record, "unacked_psn", qp->requester.unacked_psn & PSN_MASK);
		record_number(&record, "expected_psn", qp->responder.expected_psn);
	}
	add_queues(&record, qp);
	waiting_describe(&record, qp);
	record_write(&record, report->fd);
}

static void describe_srq(const struct report *report, struct table_entry *entry)
{
	const struct srq *srq = container_of(entry, struct srq, entry);
	struct record record;

	record_begin(&record, report->json, "srq");
	record_number(&record, "number", entry->id);
	record_number(&record, "receives", receive_queue_count(&srq->rq));
	record_number(&record, "max_wr", srq->rq.max_wr);
	record_number(&record, "limit", srq->limit);
	record_write(&record, report->fd);
}

static void describe_region(const struct report *report, struct table_entry *entry)
{
	const struct region *region = container_of(entry, struct region, entry);
	struct line access = { 0 };
	struct record record;

	record_begin(&record, report->json, region->kind == REGION_MEMORY ? "mr" : "mw");
	if (region->kind == REGION_MEMORY)
		record_hex(&record, "lkey", region->lkey);
	record_hex(&record, "rkey", region->rkey);
	record_hex(&record, "addr", region->iova);
	record_number(&record, "length", region->length);
	line_add_access(&access, region->access);
	record_text(&record, "access", access.text);
	record_write(&record, report->fd);
}

static void describe_cq(const struct report *report, const struct verbs_cq *cq)
{
	struct record record;

	record_begin(&record, report->json, "cq");
	record_number(&record, "handle", cq->verbs.handle);
	record_number(&record, "completions", cq->cq->count);
	record_number(&record, "capacity", cq->cq->capacity);
	record_flag(&record, "armed", cq->cq->arming != CQ_UNARMED);
	record_flag(&record, "overrun", cq->cq->overrun);
	record_write(&record, report->fd);
}

static void describe_table(const struct report *report, const struct table *table,
			   void (*describe)(const struct report *, struct table_entry *))
{
	for (uint32_t i = 0; i < table->size; i++)
		if (table->cells[i])
			describe(report, table->cells[i]);
}

static void describe_cqs(const struct report *report, struct context *context)
{
	list_for_each(node, &context->objects) {
		struct object *object = container_of(node, struct object, link);

		if (object_is_cq(object))
			describe_cq(report, container_of(object, struct verbs_cq, object));
	}
}

void describe_objects(struct device *device, bool json, int fd)
{
	const struct report report = { json, fd };

	describe_table(&report, &device->engine.qps, describe_qp);
	describe_table(&report, &device->engine.srqs, describe_srq);
	list_for_each(node, &device->contexts)
		describe_cqs(&report, container_of(node, struct context, link));
	describe_table(&report, &device->engine.keys, describe_region);
}

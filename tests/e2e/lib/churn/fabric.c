#include <err.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "tests/e2e/lib/churn/carrier.h"

#define MUST(call) must(call, #call)

static struct fid_av *addresses;
static struct fid_cq *cq;
static struct fid_ep *endpoint;
static fi_addr_t peer;
static unsigned int pending;

static void must(ssize_t result, const char *what)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", what, fi_strerror((int)-result));
}

/* Without FI_MR_LOCAL, rxm registers each buffer itself, through the cache. */
static struct fi_info *find_provider(void)
{
	struct fi_info *hints = fi_allocinfo(), *info;

	if (!hints)
		err(EXIT_FAILURE, "fi_allocinfo");
	hints->caps = FI_MSG;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = strdup("verbs;ofi_rxm");
	MUST(fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &info));
	fi_freeinfo(hints);
	return info;
}

void carrier_open(struct carrier_address *ours)
{
	struct fi_info *info = find_provider();
	struct fid_fabric *fabric;
	struct fid_domain *domain;

	MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(fi_domain(fabric, info, &domain, NULL));
	MUST(fi_av_open(domain, &(struct fi_av_attr){ .type = FI_AV_TABLE }, &addresses, NULL));
	MUST(fi_cq_open(domain, &(struct fi_cq_attr){ .format = FI_CQ_FORMAT_CONTEXT }, &cq, NULL));
	MUST(fi_endpoint(domain, info, &endpoint, NULL));
	MUST(fi_ep_bind(endpoint, &addresses->fid, 0));
	MUST(fi_ep_bind(endpoint, &cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(endpoint));
	MUST(fi_getname(&endpoint->fid, ours->bytes, &(size_t){ sizeof(ours->bytes) }));
	fi_freeinfo(info);
}

void carrier_connect(const struct carrier_address *theirs)
{
	if (fi_av_insert(addresses, theirs->bytes, 1, &peer, 0, NULL) != 1)
		errx(EXIT_FAILURE, "fi_av_insert refuses the peer's address");
}

void carrier_progress(void)
{
	struct fi_cq_entry entry;
	ssize_t count = fi_cq_read(cq, &entry, 1);

	if (count == -FI_EAGAIN) {
		sched_yield();
		return;
	}
	must(count, "fi_cq_read");
	pending--;
}

static void await(ssize_t posted)
{
	must(posted, "posting");
	for (pending++; pending;)
		carrier_progress();
}

void carrier_send(const void *buffer, size_t length)
{
	ssize_t posted;

	while ((posted = fi_send(endpoint, buffer, length, NULL, peer, NULL)) == -FI_EAGAIN)
		carrier_progress();
	await(posted);
}

void carrier_receive(void *buffer, size_t length)
{
	await(fi_recv(endpoint, buffer, length, NULL, FI_ADDR_UNSPEC, NULL));
}

#include <err.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

#include "tests/e2e/lib/churn/carrier.h"

#define MUST(call) must(call, #call)

static ucp_worker_h worker;
static ucp_ep_h endpoint;
static const ucp_request_param_t plain;

static void must(ucs_status_t status, const char *what)
{
	if (status != UCS_OK)
		errx(EXIT_FAILURE, "%s: %s", what, ucs_status_string(status));
}

void carrier_open(struct carrier_address *ours)
{
	ucp_params_t params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
				.features = UCP_FEATURE_TAG };
	ucp_context_h context;
	ucp_address_t *address;
	size_t length;

	MUST(ucp_init(&params, NULL, &context));
	MUST(ucp_worker_create(context, &(ucp_worker_params_t){ 0 }, &worker));
	MUST(ucp_worker_get_address(worker, &address, &length));
	if (length > sizeof(ours->bytes))
		errx(EXIT_FAILURE, "the worker's address has %zu bytes", length);
	memcpy(ours->bytes, address, length);
	ucp_worker_release_address(worker, address);
}

void carrier_connect(const struct carrier_address *theirs)
{
	ucp_ep_params_t params = { .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
				   .address = (const ucp_address_t *)theirs->bytes };

	MUST(ucp_ep_create(worker, &params, &endpoint));
}

void carrier_progress(void)
{
	if (!ucp_worker_progress(worker))
		sched_yield();
}

static void await(ucs_status_ptr_t request)
{
	if (!UCS_PTR_IS_PTR(request)) {
		MUST(UCS_PTR_STATUS(request));
		return;
	}
	while (ucp_request_check_status(request) == UCS_INPROGRESS)
		carrier_progress();
	MUST(ucp_request_check_status(request));
	ucp_request_free(request);
}

void carrier_send(const void *buffer, size_t length)
{
	await(ucp_tag_send_nbx(endpoint, buffer, length, 0, &plain));
}

void carrier_receive(void *buffer, size_t length)
{
	await(ucp_tag_recv_nbx(worker, buffer, length, 0, 0, &plain));
}

#include "provider/agent/rdmacm/ip_header.h"

#include <assert.h>

#define PORT_BITS 16

struct ip_header {
	uint8_t version;
	uint8_t ip_version; /* in the high four bits */
	uint16_t source_port;
	struct in6_addr source, destination;
};

static_assert(sizeof(struct ip_header) == IP_HEADER_LENGTH, "it has no padding");

/* An IPv4 address follows twelve zeros. */
static struct in6_addr field_of(const struct endpoint *endpoint)
{
	struct in6_addr field = endpoint->address;

	if (endpoint->family == AF_INET)
		memset(&field, 0, ADDRESS_IPV4_OFFSET);
	return field;
}

void ip_header_write(struct cm_message *request, uint16_t port_space, const struct endpoint *source,
		     const struct endpoint *destination)
{
	struct ip_header header = { .ip_version = (source->family == AF_INET ? 4 : 6) << 4,
				    .source_port = htons(source->port),
				    .source = field_of(source),
				    .destination = field_of(destination) };

	request->service_id = (uint64_t)port_space << PORT_BITS | destination->port;
	memcpy(request->private_data, &header, sizeof(header));
}

static struct endpoint endpoint_of(int ip_version, const struct in6_addr *field, uint16_t port)
{
	if (ip_version == 6)
		return (struct endpoint){ .family = AF_INET6, .port = port, .address = *field };
	return (struct endpoint){ .family = AF_INET,
				  .port = port,
				  .address = address_from_ipv4(&field->s6_addr32[3]) };
}

int ip_header_read(const struct cm_message *request, struct endpoint *source,
		   struct endpoint *destination)
{
	struct ip_header header;
	int ip_version;

	memcpy(&header, request->private_data, sizeof(header));
	ip_version = header.ip_version >> 4;
	if (request->service_id >> 2 * PORT_BITS || header.version ||
	    (ip_version != 4 && ip_version != 6))
		return -EPROTO;
	*source = endpoint_of(ip_version, &header.source, ntohs(header.source_port));
	*destination = endpoint_of(ip_version, &header.destination, (uint16_t)request->service_id);
	return (int)(request->service_id >> PORT_BITS);
}

#include "pcap/read/link_layer.h"

#include <pcap/dlt.h>

#include "transport/wire/bytes.h"

enum {
	TYPE_IPV4 = 0x0800,
	TYPE_IPV6 = 0x86dd,
	TYPE_ROCE_V1 = 0x8915,
	TYPE_VLAN = 0x8100,
	TYPE_QINQ = 0x88a8,
	TYPE_OLD_QINQ = 0x9100,
	VLAN_LENGTH = 4,
	IPV4_FRAGMENT_BITS = 0x3fff,
	GRH_NEXT_IS_BTH = 0x1b,
	LRH_NEXT_IS_BTH = 2,
	LRH_NEXT_IS_GRH = 3,
	ERF_LENGTH = 16,
	ERF_EXTENSION_LENGTH = 8,
	ERF_HAS_MORE = 0x80,
	ERF_ETHERNET = 2,
	ERF_INFINIBAND = 21,
};

/* What is left of the captured bytes. */
struct cursor {
	const uint8_t *at;
	size_t left;
	uint16_t port;
};

/* Returns where it was, or NULL if there is not that much. */
static const uint8_t *take(struct cursor *cursor, size_t length)
{
	const uint8_t *at = cursor->at;

	if (cursor->left < length)
		return NULL;
	cursor->at += length;
	cursor->left -= length;
	return at;
}

/* The headers' own lengths count, so Ethernet padding and a trailing FCS are left out. */
static bool found(const struct cursor *cursor, const uint8_t *headers, size_t length,
		  struct rdma_frame *frame)
{
	frame->headers = headers;
	frame->headers_length = (size_t)(cursor->at - headers);
	frame->bytes = cursor->at;
	frame->length = length;
	frame->captured = min_u64(cursor->left, length);
	return true;
}

static bool from_udp(struct cursor *cursor, const uint8_t *ip, struct rdma_frame *frame)
{
	const uint8_t *udp = take(cursor, UDP_LENGTH);

	if (!udp || load16(udp + 2) != cursor->port || load16(udp + 4) < UDP_LENGTH)
		return false;
	frame->carrier = CARRIER_ROCE_V2;
	frame->envelope.source_port = load16(udp);
	frame->envelope.destination_port = cursor->port;
	return found(cursor, ip, load16(udp + 4) - UDP_LENGTH, frame);
}

static bool from_ipv4(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *ip = take(cursor, IPV4_LENGTH);

	if (!ip || ip[9] != IPPROTO_UDP || load16(ip + 6) & IPV4_FRAGMENT_BITS ||
	    (ip[0] & 0xf) * 4 < IPV4_LENGTH || !take(cursor, (ip[0] & 0xf) * 4 - IPV4_LENGTH))
		return false;
	frame->header_kind = HEADER_IPV4;
	frame->envelope = (struct envelope){ .source = address_from_ipv4(ip + 12),
					     .destination = address_from_ipv4(ip + 16),
					     .ip_id = load16(ip + 4),
					     .traffic_class = ip[1],
					     .hop_limit = ip[8] };
	return from_udp(cursor, ip, frame);
}

/* A GRH has the same layout. */
static const uint8_t *take_ipv6(struct cursor *cursor, uint8_t next, struct rdma_frame *frame)
{
	const uint8_t *ip = take(cursor, IPV6_LENGTH);

	if (!ip || ip[6] != next)
		return NULL;
	frame->envelope = (struct envelope){ .traffic_class = (uint8_t)(load16(ip) >> 4),
					     .hop_limit = ip[7] };
	memcpy(&frame->envelope.source, ip + 8, sizeof(struct in6_addr));
	memcpy(&frame->envelope.destination, ip + 24, sizeof(struct in6_addr));
	return ip;
}

static bool from_ipv6(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *ip = take_ipv6(cursor, IPPROTO_UDP, frame);

	frame->header_kind = HEADER_IPV6;
	return ip && from_udp(cursor, ip, frame);
}

static bool from_grh(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *grh = take_ipv6(cursor, GRH_NEXT_IS_BTH, frame);

	frame->carrier = CARRIER_ROCE_V1;
	frame->header_kind = HEADER_GRH;
	return grh && found(cursor, grh, load16(grh + 4), frame);
}

static bool from_infiniband(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *lrh = take(cursor, LRH_LENGTH);
	size_t length = lrh ? (load16(lrh + 4) & 0x7ffU) * 4 : 0;

	if (length < LRH_LENGTH)
		return false;
	frame->header_kind = HEADER_LRH;
	if ((lrh[1] & 3) == LRH_NEXT_IS_BTH)
		found(cursor, lrh, length - LRH_LENGTH, frame);
	else if ((lrh[1] & 3) != LRH_NEXT_IS_GRH || !from_grh(cursor, frame))
		return false;
	frame->carrier = CARRIER_INFINIBAND;
	frame->envelope = (struct envelope){ 0 };
	memcpy(frame->envelope.destination.s6_addr + 14, lrh + 2, 2);
	memcpy(frame->envelope.source.s6_addr + 14, lrh + 6, 2);
	return true;
}

static bool from_ethertype(struct cursor *cursor, uint16_t type, struct rdma_frame *frame)
{
	while (type == TYPE_VLAN || type == TYPE_QINQ || type == TYPE_OLD_QINQ) {
		const uint8_t *tag = take(cursor, VLAN_LENGTH);

		if (!tag)
			return false;
		type = load16(tag + 2);
	}
	if (type == TYPE_ROCE_V1)
		return from_grh(cursor, frame);
	return type == TYPE_IPV4 ? from_ipv4(cursor, frame)
				 : type == TYPE_IPV6 && from_ipv6(cursor, frame);
}

static bool from_ethernet(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *header = take(cursor, ETHERNET_LENGTH);

	return header && from_ethertype(cursor, load16(header + 12), frame);
}

static bool from_cooked_v1(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *header = take(cursor, 16);

	return header && from_ethertype(cursor, load16(header + 14), frame);
}

static bool from_cooked_v2(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *header = take(cursor, 20);

	return header && from_ethertype(cursor, load16(header), frame);
}

static bool from_ip(struct cursor *cursor, struct rdma_frame *frame)
{
	int version = cursor->left ? *cursor->at >> 4 : 0;

	return version == 4 ? from_ipv4(cursor, frame) : version == 6 && from_ipv6(cursor, frame);
}

static bool from_bsd_loopback(struct cursor *cursor, struct rdma_frame *frame)
{
	return take(cursor, 4) && from_ip(cursor, frame);
}

static bool from_erf(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *header = take(cursor, ERF_LENGTH);
	const uint8_t *type = header ? header + 8 : NULL;

	while (type && *type & ERF_HAS_MORE)
		type = take(cursor, ERF_EXTENSION_LENGTH);
	if (!type)
		return false;
	if ((header[8] & ~ERF_HAS_MORE) == ERF_ETHERNET)
		return take(cursor, 2) && from_ethernet(cursor, frame);
	return (header[8] & ~ERF_HAS_MORE) == ERF_INFINIBAND && from_infiniband(cursor, frame);
}

static const struct link_type {
	int number;
	bool (*find)(struct cursor *cursor, struct rdma_frame *frame);
} link_types[] = {
	{ DLT_EN10MB, from_ethernet },
	{ DLT_LINUX_SLL, from_cooked_v1 },
	{ DLT_LINUX_SLL2, from_cooked_v2 },
	{ DLT_RAW, from_ip },
	{ DLT_IPV4, from_ip },
	{ DLT_IPV6, from_ip },
	{ DLT_NULL, from_bsd_loopback },
	{ DLT_LOOP, from_bsd_loopback },
	{ DLT_ERF, from_erf },
	{ DLT_INFINIBAND, from_infiniband },
};

static const struct link_type *find_type(int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(link_types); i++)
		if (link_types[i].number == number)
			return &link_types[i];
	return NULL;
}

bool link_type_is_known(int link_type)
{
	return find_type(link_type);
}

bool link_layer_find(int link_type, const uint8_t *bytes, size_t captured, uint16_t port,
		     struct rdma_frame *frame)
{
	const struct link_type *type = find_type(link_type);

	return type && type->find(&(struct cursor){ bytes, captured, port }, frame);
}

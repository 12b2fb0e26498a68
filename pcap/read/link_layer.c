#include "pcap/read/link_layer.h"

#include "pcap/read/digest.h"
#include "transport/wire/bytes.h"

enum {
	TYPE_IPV4 = 0x0800,
	TYPE_IPV6 = 0x86dd,
	TYPE_ROCE_V1 = 0x8915,
	TYPE_VLAN = 0x8100,
	TYPE_QINQ = 0x88a8,
	TYPE_OLD_QINQ = 0x9100,
	TYPE_MPLS = 0x8847,
	TYPE_MPLS_MULTICAST = 0x8848,
	TYPE_MACSEC = 0x88e5,
	TYPE_ETHERNET = 0x6558,
	TYPE_ERSPAN = 0x88be, /* I and II */
	TYPE_ERSPAN_3 = 0x22eb,
	TYPE_MELLANOX_MIRROR = 0x8949,
	PORT_VXLAN = 4789,
	PORT_LINUX_VXLAN = 8472,
	PORT_VXLAN_GPE = 4790,
	PORT_GENEVE = 6081,
	PORT_GRE = 4754,
	PORT_MPLS = 6635,
	GRE_HAS_CHECKSUM = 0x8000,
	GRE_HAS_KEY = 0x2000,
	GRE_HAS_SEQUENCE = 0x1000,
	GRE_ROUTING_AND_VERSION = 0x4007,
	MAX_TUNNELS = 16,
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
	unsigned int depth;
	struct frame_route *route;
};

static bool from_ethertype(struct cursor *cursor, uint16_t type, struct rdma_frame *frame);
static bool from_ip(struct cursor *cursor, struct rdma_frame *frame);

static bool pass_over(struct cursor *cursor, enum passed_over reason)
{
	cursor->route->reason = reason;
	return false;
}

/* These bytes are the same in all that one point sees of a flow. */
static void mark_point(struct cursor *cursor, const uint8_t *bytes, size_t length)
{
	cursor->route->point = digest(cursor->route->point, bytes, length);
}

/* Returns where it was, or NULL if there is not that much. */
static const uint8_t *take(struct cursor *cursor, size_t length)
{
	const uint8_t *at = cursor->at;

	if (cursor->left < length) {
		pass_over(cursor, PASSED_CUT);
		return NULL;
	}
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

/* NOLINTBEGIN(misc-no-recursion): tunnels nest, up to MAX_TUNNELS. */
static bool from_ethernet(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *header = take(cursor, ETHERNET_LENGTH);

	if (!header)
		return false;
	mark_point(cursor, header, ETHERNET_LENGTH);
	return from_ethertype(cursor, load16(header + 12), frame);
}

/* The frame's envelope is the tunnel's so far. */
static bool enter_tunnel(struct cursor *cursor, const struct rdma_frame *frame)
{
	mark_point(cursor, frame->envelope.source.s6_addr, sizeof(struct in6_addr));
	mark_point(cursor, frame->envelope.destination.s6_addr, sizeof(struct in6_addr));
	return true;
}

static bool from_tunnelled(struct cursor *cursor, uint16_t type, struct rdma_frame *frame)
{
	if (type == TYPE_ETHERNET || type == TYPE_MELLANOX_MIRROR)
		return from_ethernet(cursor, frame);
	if (type == TYPE_IPV4 || type == TYPE_IPV6 || type == TYPE_MPLS)
		return from_ethertype(cursor, type, frame);
	return pass_over(cursor, PASSED_TUNNEL);
}

/* The VLAN and the session's ID, without the bit that tells of truncation. */
static void mark_erspan(struct cursor *cursor, const uint8_t *header)
{
	mark_point(cursor, (const uint8_t[]){ header[0], header[1], header[2] & 3, header[3] }, 4);
}

static bool from_erspan_2(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *header = take(cursor, 8);

	if (!header)
		return false;
	mark_erspan(cursor, header);
	mark_point(cursor, header + 4, 4); /* the port */
	return from_ethernet(cursor, frame);
}

static bool from_erspan_3(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *header = take(cursor, 12);
	bool is_ip = header && (header[10] >> 2 & 0x1f) == 2;

	if (!header || (header[11] & 1 && !take(cursor, 8)))
		return false;
	mark_erspan(cursor, header);
	mark_point(cursor, header + 10, 2); /* the hardware's ID and the direction */
	return (is_ip ? from_ip : from_ethernet)(cursor, frame);
}

static bool from_gre(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *header = take(cursor, 4);
	uint16_t flags, type;

	if (!header)
		return false;
	flags = load16(header);
	type = load16(header + 2);
	if (flags & GRE_ROUTING_AND_VERSION)
		return pass_over(cursor, PASSED_TUNNEL);
	if ((flags & GRE_HAS_CHECKSUM && !take(cursor, 4)) ||
	    (flags & GRE_HAS_KEY && !take(cursor, 4)))
		return false;
	if (flags & GRE_HAS_KEY)
		mark_point(cursor, cursor->at - 4, 4);
	if (flags & GRE_HAS_SEQUENCE && !take(cursor, 4))
		return false;
	/* Type I has neither a sequence number nor a header. */
	if (type == TYPE_ERSPAN)
		return (flags & GRE_HAS_SEQUENCE ? from_erspan_2 : from_ethernet)(cursor, frame);
	return type == TYPE_ERSPAN_3 ? from_erspan_3(cursor, frame)
				     : from_tunnelled(cursor, type, frame);
}

static bool from_vxlan(struct cursor *cursor, struct rdma_frame *frame)
{
	static const uint16_t gpe_types[] = { TYPE_ETHERNET, TYPE_IPV4, TYPE_IPV6, TYPE_ETHERNET };
	const uint8_t *header = take(cursor, 8);
	size_t next = header && header[0] & 4 ? header[3] : 0;

	if (!header)
		return false;
	mark_point(cursor, header + 4, 3);
	return from_tunnelled(cursor, next < ARRAY_SIZE(gpe_types) ? gpe_types[next] : 0, frame);
}

static bool from_geneve(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *header = take(cursor, 8);

	if (!header || !take(cursor, (size_t)(header[0] & 0x3f) * 4))
		return false;
	mark_point(cursor, header + 4, 3);
	return from_tunnelled(cursor, load16(header + 2), frame);
}

/* Labels do not say what follows. It is IP, or Ethernet with or without a control word. */
static bool from_mpls(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *label;
	struct cursor guess;

	do {
		label = take(cursor, 4);
		if (!label)
			return false;
		mark_point(cursor, label, 4);
	} while (!(label[2] & 1));
	/* Guesses within guesses multiply, so few may nest. */
	cursor->depth += MAX_TUNNELS / 4;
	guess = *cursor;
	if (from_ip(&guess, frame))
		return true;
	guess = *cursor;
	if (guess.left && !(*guess.at >> 4) && take(&guess, 4) && from_ethernet(&guess, frame))
		return true;
	return from_ethernet(cursor, frame);
}

static const struct udp_tunnel {
	uint16_t port;
	bool (*find)(struct cursor *cursor, struct rdma_frame *frame);
} udp_tunnels[] = {
	{ PORT_VXLAN, from_vxlan },	{ PORT_LINUX_VXLAN, from_vxlan },
	{ PORT_VXLAN_GPE, from_vxlan }, { PORT_GENEVE, from_geneve },
	{ PORT_GRE, from_gre },		{ PORT_MPLS, from_mpls },
};

/* A known opcode, version 0, the default partition and a length in whole words. */
static bool looks_like_bth(const struct cursor *cursor, size_t length)
{
	return cursor->left >= BTH_LENGTH && !(length % 4) && opcode_is_known(cursor->at[0]) &&
	       !(cursor->at[1] & 0xf) && (load16(cursor->at + 2) & 0x7fff) == 0x7fff;
}

static bool from_udp(struct cursor *cursor, const uint8_t *ip, struct rdma_frame *frame)
{
	const uint8_t *udp = take(cursor, UDP_LENGTH);
	uint16_t port;

	if (!udp || load16(udp + 4) < UDP_LENGTH)
		return false;
	port = load16(udp + 2);
	if (port == cursor->port) {
		frame->carrier = CARRIER_ROCE_V2;
		frame->envelope.source_port = load16(udp);
		frame->envelope.destination_port = port;
		return found(cursor, ip, load16(udp + 4) - UDP_LENGTH, frame);
	}
	for (size_t i = 0; i < ARRAY_SIZE(udp_tunnels); i++)
		if (udp_tunnels[i].port == port)
			return enter_tunnel(cursor, frame) && udp_tunnels[i].find(cursor, frame);
	if (!looks_like_bth(cursor, load16(udp + 4)))
		return false;
	cursor->route->other_port = port;
	return pass_over(cursor, PASSED_OTHER_PORT);
}

static bool from_protocol(struct cursor *cursor, uint8_t protocol, const uint8_t *ip,
			  struct rdma_frame *frame)
{
	mark_point(cursor, &frame->envelope.hop_limit, 1);
	if (++cursor->depth > MAX_TUNNELS || protocol == IPPROTO_ESP)
		return pass_over(cursor, PASSED_TUNNEL);
	if (protocol == IPPROTO_UDP)
		return from_udp(cursor, ip, frame);
	if (protocol == IPPROTO_GRE)
		return enter_tunnel(cursor, frame) && from_gre(cursor, frame);
	if (protocol == IPPROTO_IPIP || protocol == IPPROTO_IPV6)
		return enter_tunnel(cursor, frame) && from_ip(cursor, frame);
	return protocol == IPPROTO_FRAGMENT && pass_over(cursor, PASSED_FRAGMENT);
}

static bool from_ipv4(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *ip = take(cursor, IPV4_LENGTH);

	if (!ip || (ip[0] & 0xf) * 4 < IPV4_LENGTH ||
	    !take(cursor, (ip[0] & 0xf) * 4 - IPV4_LENGTH))
		return false;
	if (load16(ip + 6) & IPV4_FRAGMENT_BITS)
		return pass_over(cursor, PASSED_FRAGMENT);
	frame->header_kind = HEADER_IPV4;
	frame->envelope = (struct envelope){ .source = address_from_ipv4(ip + 12),
					     .destination = address_from_ipv4(ip + 16),
					     .ip_id = load16(ip + 4),
					     .traffic_class = ip[1],
					     .hop_limit = ip[8] };
	return from_protocol(cursor, ip[9], ip, frame);
}

/* A GRH has the same layout. */
static const uint8_t *take_ipv6(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *ip = take(cursor, IPV6_LENGTH);

	if (!ip)
		return NULL;
	frame->envelope = (struct envelope){ .traffic_class = (uint8_t)(load16(ip) >> 4),
					     .hop_limit = ip[7] };
	memcpy(&frame->envelope.source, ip + 8, sizeof(struct in6_addr));
	memcpy(&frame->envelope.destination, ip + 24, sizeof(struct in6_addr));
	return ip;
}

static bool from_ipv6(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *ip = take_ipv6(cursor, frame);
	uint8_t next;

	if (!ip)
		return false;
	frame->header_kind = HEADER_IPV6;
	/* Linux gives its tunnels an option that limits their nesting. RoCEv2 itself has none. */
	for (next = ip[6];
	     next == IPPROTO_DSTOPTS || next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING;) {
		const uint8_t *extension = take(cursor, 8);

		if (!extension || !take(cursor, (size_t)extension[1] * 8))
			return false;
		next = extension[0];
	}
	if (!from_protocol(cursor, next, ip, frame))
		return false;
	return frame->headers != ip || ip[6] == IPPROTO_UDP || pass_over(cursor, PASSED_TUNNEL);
}

static bool from_grh(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *grh = take_ipv6(cursor, frame);

	frame->carrier = CARRIER_ROCE_V1;
	frame->header_kind = HEADER_GRH;
	return grh && grh[6] == GRH_NEXT_IS_BTH && found(cursor, grh, load16(grh + 4), frame);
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
		mark_point(cursor, tag, VLAN_LENGTH);
		type = load16(tag + 2);
	}
	if (type == TYPE_MACSEC || cursor->depth > MAX_TUNNELS)
		return pass_over(cursor, PASSED_TUNNEL);
	if (type == TYPE_MPLS || type == TYPE_MPLS_MULTICAST)
		return from_mpls(cursor, frame);
	if (type == TYPE_ROCE_V1)
		return from_grh(cursor, frame);
	return type == TYPE_IPV4 ? from_ipv4(cursor, frame)
				 : type == TYPE_IPV6 && from_ipv6(cursor, frame);
}

static bool from_cooked_v1(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *header = take(cursor, 16);

	if (!header)
		return false;
	/* The bytes after the address are not set. */
	mark_point(cursor, header, 6 + min_u64(load16(header + 4), 8));
	return from_ethertype(cursor, load16(header + 14), frame);
}

static bool from_cooked_v2(struct cursor *cursor, struct rdma_frame *frame)
{
	const uint8_t *header = take(cursor, 20);

	if (!header)
		return false;
	mark_point(cursor, header, 12 + min_u64(header[11], 8));
	return from_ethertype(cursor, load16(header), frame);
}

static bool from_ip(struct cursor *cursor, struct rdma_frame *frame)
{
	int version = cursor->left ? *cursor->at >> 4 : 0;

	return version == 4 ? from_ipv4(cursor, frame) : version == 6 && from_ipv6(cursor, frame);
}

/* NOLINTEND(misc-no-recursion) */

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
	mark_point(cursor, (const uint8_t[]){ header[9] & 3 }, 1); /* the card's port */
	if ((header[8] & ~ERF_HAS_MORE) == ERF_ETHERNET)
		return take(cursor, 2) && from_ethernet(cursor, frame);
	return (header[8] & ~ERF_HAS_MORE) == ERF_INFINIBAND && from_infiniband(cursor, frame);
}

/* The numbers are the LINKTYPE values that files hold. */
static const struct link_type {
	int number;
	bool (*find)(struct cursor *cursor, struct rdma_frame *frame);
} link_types[] = {
	{ 0, from_bsd_loopback }, { 1, from_ethernet },
	{ 12, from_ip }, /* raw IP, in old files */
	{ 101, from_ip },	  { 108, from_bsd_loopback },
	{ 113, from_cooked_v1 },  { 197, from_erf },
	{ 228, from_ip },	  { 229, from_ip },
	{ 247, from_infiniband }, { 276, from_cooked_v2 },
};

bool link_layer_find(const struct saved_frame *record, uint16_t port, struct rdma_frame *frame,
		     struct frame_route *route)
{
	struct cursor cursor = { record->bytes, record->captured, port, 0, route };

	*route = (struct frame_route){ .point = digest(0, &record->place, sizeof(record->place)),
				       .reason = PASSED_NOT_RDMA };
	for (size_t i = 0; i < ARRAY_SIZE(link_types); i++)
		if (link_types[i].number == record->link_type)
			return link_types[i].find(&cursor, frame);
	return pass_over(&cursor, PASSED_LINK_TYPE);
}

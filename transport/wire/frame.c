#include "transport/wire/frame.h"

#include "transport/wire/bytes.h"

enum {
	IPV4_DONT_FRAGMENT = 0x4000,
	ETHERTYPE_IPV4 = 0x0800,
	ETHERTYPE_IPV6 = 0x86dd
};

static size_t write_ip(const struct envelope *envelope, size_t length, uint8_t *ip)
{
	size_t udp_length = UDP_LENGTH + length + ICRC_LENGTH;

	if (!address_is_ipv4(&envelope->destination)) {
		store32(ip, 6U << 28 | (uint32_t)envelope->traffic_class << 20);
		store16(ip + 4, (uint16_t)udp_length);
		ip[6] = IPPROTO_UDP;
		ip[7] = envelope->hop_limit;
		memcpy(ip + 8, &envelope->source, sizeof(envelope->source));
		memcpy(ip + 24, &envelope->destination, sizeof(envelope->destination));
		return IPV6_LENGTH;
	}
	ip[0] = 0x45;
	ip[1] = envelope->traffic_class;
	store16(ip + 2, (uint16_t)(IPV4_LENGTH + udp_length));
	store16(ip + 4, envelope->ip_id);
	store16(ip + 6, IPV4_DONT_FRAGMENT);
	ip[8] = envelope->hop_limit;
	ip[9] = IPPROTO_UDP;
	store16(ip + 10, 0);
	memcpy(ip + 12, envelope->source.s6_addr + ADDRESS_IPV4_OFFSET, 4);
	memcpy(ip + 16, envelope->destination.s6_addr + ADDRESS_IPV4_OFFSET, 4);
	return IPV4_LENGTH;
}

static void write_ipv4_checksum(uint8_t *ip)
{
	uint32_t sum = 0;

	for (int i = 0; i < IPV4_LENGTH; i += 2)
		sum += load16(ip + i);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	store16(ip + 10, (uint16_t)~sum);
}

size_t frame_ip_udp(const struct envelope *envelope, size_t length, uint8_t *bytes)
{
	size_t ip_length = write_ip(envelope, length, bytes);
	uint8_t *udp = bytes + ip_length;

	store16(udp, envelope->source_port);
	store16(udp + 2, envelope->destination_port);
	store16(udp + 4, (uint16_t)(UDP_LENGTH + length + ICRC_LENGTH));
	store16(udp + 6, 0);
	return ip_length + UDP_LENGTH;
}

/* Locally administered, and ending in the address's last four bytes. */
static void write_mac(const struct in6_addr *address, uint8_t *mac)
{
	mac[0] = address_is_multicast(address) ? 0x03 : 0x02;
	mac[1] = 0;
	memcpy(mac + 2, address->s6_addr + ADDRESS_IPV4_OFFSET, 4);
}

size_t frame_ethernet(const struct envelope *envelope, size_t length, uint8_t *bytes)
{
	bool ipv4 = address_is_ipv4(&envelope->destination);
	size_t headers = frame_ip_udp(envelope, length, bytes + ETHERNET_LENGTH);

	write_mac(&envelope->destination, bytes);
	write_mac(&envelope->source, bytes + 6);
	store16(bytes + 12, ipv4 ? ETHERTYPE_IPV4 : ETHERTYPE_IPV6);
	if (ipv4)
		write_ipv4_checksum(bytes + ETHERNET_LENGTH);
	return ETHERNET_LENGTH + headers;
}

void frame_grh(const struct envelope *envelope, size_t length, uint8_t grh[GRH_LENGTH])
{
	uint8_t *ipv4 = grh + GRH_LENGTH - IPV4_LENGTH;

	if (!address_is_ipv4(&envelope->destination)) {
		write_ip(envelope, length, grh);
		return;
	}
	memset(grh, 0, GRH_LENGTH - IPV4_LENGTH);
	write_ip(envelope, length, ipv4);
	write_ipv4_checksum(ipv4);
}

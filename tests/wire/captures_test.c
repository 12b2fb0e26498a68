/* Our ICRC and codec against what real devices sent. The captures are not part of the project. */
#include <limits.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/suite.h"
#include "transport/wire/bytes.h"
#include "transport/wire/icrc.h"
#include "transport/wire/mad.h"
#include "transport/wire/packet.h"

enum {
	ETHERTYPE_IPV4 = 0x0800,
	ETHERTYPE_IPV6 = 0x86dd,
	ETHERTYPE_VLAN = 0x8100,
	ETHERTYPE_ROCE_V1 = 0x8915,
	VLAN_LENGTH = 4,
};

struct capture {
	const char *name;
	unsigned int valid, truncated;
	uint16_t port, ud_port; /* the source ports that a mirroring switch overwrote */
};

struct frame {
	enum network_header kind;
	uint8_t *headers, *packet;
	size_t length;
};

static bool locate(uint8_t *bytes, struct frame *frame)
{
	uint8_t *ip = bytes + ETHERNET_LENGTH, *udp;
	uint16_t type;

	if (load16(ip - 2) == ETHERTYPE_VLAN)
		ip += VLAN_LENGTH;
	type = load16(ip - 2);
	if (type == ETHERTYPE_ROCE_V1) {
		*frame = (struct frame){ HEADER_GRH, ip, ip + GRH_LENGTH,
					 load16(ip + 4) - ICRC_LENGTH };
		return true;
	}
	if (type == ETHERTYPE_IPV4 && ip[9] == IPPROTO_UDP)
		udp = ip + IPV4_LENGTH;
	else if (type == ETHERTYPE_IPV6 && ip[6] == IPPROTO_UDP)
		udp = ip + IPV6_LENGTH;
	else
		return false;
	*frame = (struct frame){ type == ETHERTYPE_IPV4 ? HEADER_IPV4 : HEADER_IPV6, ip,
				 udp + UDP_LENGTH, load16(udp + 4) - UDP_LENGTH - ICRC_LENGTH };
	return load16(udp + 2) == ROCE_PORT;
}

/* With no more than a UDP socket shows. */
static void check_as_received(const struct frame *frame)
{
	const uint8_t *ip = frame->headers;
	struct envelope envelope = { .source_port = load16(frame->packet - UDP_LENGTH),
				     .destination_port = ROCE_PORT };

	if (frame->kind == HEADER_IPV4) {
		envelope.source = address_from_ipv4(ip + 12);
		envelope.destination = address_from_ipv4(ip + 16);
	} else {
		memcpy(&envelope.source, ip + 8, sizeof(envelope.source));
		memcpy(&envelope.destination, ip + 24, sizeof(envelope.destination));
	}
	CHECK(icrc_verify_any_id(&envelope, frame->packet, frame->length));
	CHECK_EQUAL(envelope.ip_id, frame->kind == HEADER_IPV4 ? load16(ip + 4) : 0);
}

/* Real CM messages must come out of our codec as they went in. */
static void check_mad(const struct packet *packet)
{
	/* Newer Linux keeps a vendor's ID and options in bytes that were reserved. */
	static const uint8_t vendor_bytes[][8] = {
		[CM_REQ] = { 20, 21, 22, 23, 29, 30, 31 }, [CM_REP] = { 20, 21, 22, 23, 39, 43, 47 }
	};
	struct cm_message message;
	uint8_t mad[MAD_LENGTH];

	CHECK_EQUAL(cm_message_decode(&message, packet->payload, packet->payload_length), 0);
	cm_message_encode(&message, mad);
	for (int i = 0; message.kind <= CM_REP && vendor_bytes[message.kind][i]; i++)
		mad[vendor_bytes[message.kind][i]] = packet->payload[vendor_bytes[message.kind][i]];
	for (int i = 0; i < MAD_LENGTH; i++)
		CHECK_EQUAL(i << 8 | mad[i], i << 8 | packet->payload[i]);
}

static void check_codec(const struct frame *frame)
{
	uint8_t bytes[MAX_PACKET_LENGTH];
	struct packet packet;

	CHECK_EQUAL(packet_decode(&packet, frame->packet, frame->length), 0);
	CHECK_EQUAL(packet_length(&packet), frame->length);
	packet_encode(&packet, bytes);
	/* Huawei sets a reserved bit. */
	bytes[4] |= frame->packet[4] & 0x3f;
	CHECK(!memcmp(bytes, frame->packet, packet_headers_length(packet.opcode)));
	if (packet.dest_qp == GSI_QPN)
		check_mad(&packet);
}

static bool verifies(const struct frame *frame)
{
	return icrc_of_headers(frame->kind, frame->headers, frame->packet - frame->headers,
			       frame->packet,
			       frame->length) == icrc_load(frame->packet, frame->length);
}

static void check_frame(const struct capture *capture, const struct frame *frame)
{
	bool is_ud = opcode_service(frame->packet[0]) == SERVICE_UD;

	if (capture->port) {
		CHECK(!verifies(frame));
		store16(frame->packet - UDP_LENGTH, is_ud ? capture->ud_port : capture->port);
	}
	CHECK(verifies(frame));
	if (frame->kind != HEADER_GRH)
		check_as_received(frame);
	check_codec(frame);
}

static void check_capture(const char *path, const struct capture *capture)
{
	static uint8_t bytes[1 << 18];
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *file = pcap_open_offline(path, error);
	unsigned int valid = 0, truncated = 0;
	struct pcap_pkthdr *header;
	const uint8_t *data;
	struct frame frame;

	CHECK(file);
	while (pcap_next_ex(file, &header, &data) == 1) {
		CHECK(header->caplen <= sizeof(bytes));
		memcpy(bytes, data, header->caplen);
		if (!locate(bytes, &frame))
			continue;
		if (frame.packet + frame.length + ICRC_LENGTH > bytes + header->caplen) {
			truncated++;
			continue;
		}
		check_frame(capture, &frame);
		valid++;
	}
	pcap_close(file);
	CHECK_EQUAL(valid, capture->valid);
	CHECK_EQUAL(truncated, capture->truncated);
}

static void check_folder(const char *folder, const struct capture *captures, size_t count)
{
	const char *root = suite_need_shared(folder);
	char path[PATH_MAX];

	for (size_t i = 0; i < count; i++) {
		snprintf(path, sizeof(path), "%s/%s/%s.pcap", root, folder, captures[i].name);
		printf("%s ", captures[i].name);
		check_capture(path, &captures[i]);
	}
}

TEST(hardware_frames_verify)
{
	static const struct capture captures[] = {
		{ "cm_send", 9 },
		{ "cm_write", 17 },
		{ "cm_read_write", 13 },
		{ "send_bw", 10 },
		{ "send_16qp_a", 708 },
		{ "send_16qp_b", 641 },
		{ "nvmeof_discover", 61 },
		{ "nvmeof_connect", 31 },
		{ "nvmeof_io", 45 },
		{ "huawei_send_imm", 105 },
		{ "vlan_cm_send", 5 },
		{ "cnp", 1 },
		{ "mirrored_rc_write", 21, 0, 53427 },
		{ "mirrored_uc_send", 17, 0, 57790 },
		{ "mirrored_uc_write_ud", 20, 489, 61510, 56056 },
		{ "rocev1_send", 600 },
		{ "rocev1_and_v2", 624 },
		{ "rocev1_write_ack", 2 },
	};

	check_folder("captures/hardware", captures, ARRAY_SIZE(captures));
}

TEST(rxe_frames_verify)
{
	static const struct capture captures[] = {
		{ "rping", 65 },       { "cm_write_bw", 96 },	   { "send_bw", 20 },
		{ "write_bw", 20 },    { "read_bw", 20 },	   { "atomic_bw", 10 },
		{ "pingpong_uc", 10 }, { "pingpong_ud", 10 },	   { "nccl_tree", 62 },
		{ "nvmeof_read", 49 }, { "nvmeof_long_read", 69 }, { "cm_crossed_dreq", 19 },
	};

	check_folder("captures/rxe", captures, ARRAY_SIZE(captures));
}

TEST(rxe_error_paths_and_ipv6_verify)
{
	static const struct capture captures[] = {
		{ "rc-send", 8 },
		{ "rc-send-psn-wrap", 8 },
		{ "rc-send-ipv6", 8 },
		{ "rc-write-imm", 9 },
		{ "rc-read", 7 },
		{ "rc-atomic", 6 },
		{ "rc-rnr", 8 },
		{ "rc-seq-nak.at-requester", 10 },
		{ "rc-seq-nak.at-responder", 9 },
		{ "rc-ack-lost.at-requester", 3 },
		{ "rc-ack-lost.at-responder", 4 },
		{ "rc-read-response-lost.at-requester", 10 },
		{ "rc-read-response-lost.at-responder", 11 },
		{ "rc-access-nak", 4 },
		{ "uc-send", 5 },
		{ "uc-write-imm", 6 },
		{ "ud-send", 2 },
		{ "cm-rping", 17 },
		{ "cm-reject", 2 },
		{ "cm-sidr", 4 },
	};

	check_folder("captures-rxe-lab", captures, ARRAY_SIZE(captures));
}

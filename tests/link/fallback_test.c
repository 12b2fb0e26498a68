/* An interface without checksum offload, where Linux refuses every send that names a segment size.
 */
#include <errno.h>
#include <netinet/udp.h>

#include "tests/support/suite.h"
#include "transport/link/udp.h"

enum {
	MOST_PACKETS = 16,
	ANY_SOCKET = 100,
};

static uint8_t sent[MOST_PACKETS];
static unsigned int sent_count;

static bool asks_for_gso(struct msghdr *header)
{
	for (struct cmsghdr *control = CMSG_FIRSTHDR(header); control;
	     control = CMSG_NXTHDR(header, control))
		if (control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_SEGMENT)
			return true;
	return false;
}

static void send_without_gso(struct io *io, int fd, struct mmsghdr *messages, unsigned int count,
			     int *results)
{
	for (unsigned int i = 0; i < count; i++) {
		struct msghdr *header = &messages[i].msg_hdr;

		results[i] = asks_for_gso(header) ? -EIO : (int)header->msg_iov->iov_len;
		CHECK(sent_count < MOST_PACKETS);
		if (results[i] >= 0)
			sent[sent_count++] = *(uint8_t *)header->msg_iov->iov_base;
	}
}

TEST(a_batch_keeps_its_order_when_gso_is_refused)
{
	/* A packet longer than the one before begins a send, so runs and lone packets alternate. */
	static const size_t lengths[] = { 50, 100, 100, 200, 300, 300, 20, 400 };
	struct io io = { .send = send_without_gso };
	struct observer deaf = { 0 };
	struct udp_link *link = udp_create(&(struct udp_config){
		.port = ROCE_PORT, .mtu = 1024, .io = &io, .observer = &deaf });
	struct network *network = udp_network(link);
	struct route route = { .source = address_from_ipv4((uint8_t[]){ 192, 0, 2, 1 }),
			       .destination = address_from_ipv4((uint8_t[]){ 192, 0, 2, 2 }) };

	CHECK_EQUAL(udp_attach(link, &route.source, ANY_SOCKET), 0);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		memset(network->ops->claim(network, &route, lengths[i], TRAFFIC_DATA), (int)i,
		       lengths[i]);
		network->ops->commit(network);
	}
	udp_flush(link);
	udp_destroy(link);
	CHECK_EQUAL(sent_count, ARRAY_SIZE(lengths));
	for (unsigned int i = 0; i < sent_count; i++)
		CHECK_EQUAL(sent[i], i);
}

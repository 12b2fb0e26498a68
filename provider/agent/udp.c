#include "provider/agent/udp.h"

#include <errno.h>
#include <linux/filter.h>
#include <netinet/udp.h>
#include <unistd.h>

#include "provider/protocol/board.h"
#include "transport/base/address.h"
#include "transport/base/util.h"

/* The kernel gives as much of this as its limits allow. */
#define BUFFER_BYTES (4 << 20)
#define BTH_QP_WORD 4
#define BTH_QP_MASK 0xffffff

static const struct socket_option {
	int family; /* or AF_UNSPEC for both */
	int level;
	int name;
	int value;
} options[] = {
	{ AF_UNSPEC, SOL_SOCKET, SO_REUSEPORT, 1 },
	{ AF_UNSPEC, SOL_SOCKET, SO_RCVBUF, BUFFER_BYTES },
	{ AF_UNSPEC, SOL_SOCKET, SO_SNDBUF, BUFFER_BYTES },
	/* RoCE is never fragmented. This also fixes the IPv4 ID, which the ICRC covers. */
	{ AF_INET, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO },
	{ AF_INET6, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO },
	{ AF_INET6, IPPROTO_IPV6, IPV6_DONTFRAG, 1 },
	{ AF_INET6, IPPROTO_IPV6, IPV6_V6ONLY, 1 },
	{ AF_INET6, IPPROTO_IPV6, IPV6_AUTOFLOWLABEL, 0 },
	/* Other RoCE stacks send no UDP checksum. */
	{ AF_INET6, IPPROTO_UDP, UDP_NO_CHECK6_RX, 1 },
	/* For the GRH of a datagram, and for captures. */
	{ AF_INET, IPPROTO_IP, IP_RECVTOS, 1 },
	{ AF_INET, IPPROTO_IP, IP_RECVTTL, 1 },
	{ AF_INET6, IPPROTO_IPV6, IPV6_RECVTCLASS, 1 },
	{ AF_INET6, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, 1 },
};

static int set_options(int fd, int family)
{
	for (const struct socket_option *option = options; option < options + ARRAY_SIZE(options);
	     option++)
		if ((option->family == AF_UNSPEC || option->family == family) &&
		    setsockopt(fd, option->level, option->name, &option->value, sizeof(int)))
			return -errno;
	return 0;
}

int udp_open(const struct settings *settings, const struct in6_addr *address, unsigned int slot)
{
	union socket_address name;
	socklen_t length = address_to_socket(address, settings->port, settings->ifindex, &name);
	int fd = socket(name.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int error;

	if (fd < 0)
		return -errno;
	error = set_options(fd, name.any.sa_family);
	if (!error && bind(fd, &name.any, length))
		error = -errno;
	if (error) {
		close(fd);
		return error;
	}
	/* A NIC would merge packets for different slots. Without GRO we are only slower. */
	if (slot && address_is_loopback(address))
		setsockopt(fd, IPPROTO_UDP, UDP_GRO, &(int){ 1 }, sizeof(int));
	return fd;
}

int udp_steer(int fd, unsigned int slot_count)
{
	/* It sees the UDP payload. Loading past the end of a short one returns 0. */
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, BTH_QP_WORD),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, BTH_QP_MASK),
		BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, SLOT_SHIFT),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, slot_count, 1, 0),
		BPF_STMT(BPF_RET | BPF_A, 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program)))
		return -errno;
	return 0;
}

void udp_discard(int fd, unsigned int most)
{
	char byte;

	while (most-- && (recv(fd, &byte, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN))
		;
}

/* The way to a peer. Nothing is sent until the route is known to be right, and only to the peer. */
#include "tools/uroce/doctor.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "provider/agent/rdmacm/device.h"
#include "provider/os/socket_options.h"
#include "tools/uroce/network.h"

#define ICMP_PATIENCE_MS 300
/* The headers that the kernel adds, of those that HEADER_ROOM counts. */
#define IPV6_AND_UDP 48

static struct way way_of(struct patient *patient)
{
	return (struct way){ &patient->routing, patient->settings,
			     device_is_loopback(patient->settings) ? NULL : &patient->source,
			     &patient->peer };
}

static int look_up(struct patient *patient, const struct in6_addr *source, struct host_route *route)
{
	const struct in6_addr *peer = &patient->peer;

	return routing_look_up(&patient->routing, peer, source,
			       IN6_IS_ADDR_LINKLOCAL(peer) ? patient->settings->ifindex : 0, route);
}

static enum verdict examine_source(struct patient *patient, struct complaint *words)
{
	const struct settings *settings = patient->settings;
	const struct in6_addr *source = device_gid_towards(settings, &patient->peer);
	struct host_route route;

	if (!source) {
		complaint_add(words, " %s has no IPv%d address. Give it one with --addr.",
			      settings->name, address_is_ipv4(&patient->peer) ? 4 : 6);
		return VERDICT_PROBLEM;
	}
	if (!look_up(patient, NULL, &route) && device_has_gid(settings, &route.source))
		source = &route.source;
	patient->source = *source;
	complaint_add(words, " Packets leave from %s, GID %d.", address_text(source).text,
		      device_gid_index(settings, source));
	if (IN6_IS_ADDR_LINKLOCAL(source) == IN6_IS_ADDR_LINKLOCAL(&patient->peer))
		return VERDICT_OK;
	complaint_add(words, " Only one end is link-local, which works only within one link.");
	return VERDICT_NOTE;
}

static enum verdict examine_route(struct patient *patient, struct complaint *words)
{
	struct way way = way_of(patient);
	struct host_route route;

	if (look_up(patient, way.source, &route) ||
	    (!route.is_local && route.ifindex != patient->settings->ifindex)) {
		word_wrong_route(words, &way);
		return VERDICT_PROBLEM;
	}
	word_route(words, &way);
	return VERDICT_OK;
}

/* Returns the error that came back by ICMP, or 0. No RoCE stack acts on a packet of zeros. */
static int send_zeros(int fd, size_t length)
{
	static const uint8_t zeros[LARGEST_MTU + HEADER_ROOM];
	socklen_t size = sizeof(int);
	int error = 0;

	if (send(fd, zeros, length, 0) < 0)
		return -errno;
	poll(&(struct pollfd){ .fd = fd }, 1, ICMP_PATIENCE_MS);
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
	return -error;
}

/* Sends one packet as long as the longest of RoCE. `mtu` gets what the kernel then knows. */
static int probe_path(const struct patient *patient, int *mtu)
{
	const struct settings *settings = patient->settings;
	union socket_address from, to;
	socklen_t length = address_to_socket(&patient->source, 0, settings->ifindex, &from);
	int family = from.any.sa_family;
	int fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int error = fd < 0 ? -errno : socket_set_roce_options(fd, family, settings->ifindex);

	address_to_socket(&patient->peer, settings->port, settings->ifindex, &to);
	if (!error && (bind(fd, &from.any, length) || connect(fd, &to.any, length)))
		error = -errno;
	if (!error)
		error = send_zeros(fd, settings->mtu + HEADER_ROOM - IPV6_AND_UDP);
	*mtu = 0;
	if (fd < 0)
		return error;
	getsockopt(fd, family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6,
		   family == AF_INET ? IP_MTU : IPV6_MTU, mtu, &(socklen_t){ sizeof(*mtu) });
	close(fd);
	return error;
}

static enum verdict examine_path_mtu(struct patient *patient, struct complaint *words)
{
	unsigned int fitting = patient->settings->mtu;
	int mtu;

	patient->path_error = probe_path(patient, &mtu);
	if (!mtu) {
		complaint_add(words, " Cannot send there: %s.", strerror(-patient->path_error));
		return VERDICT_PROBLEM;
	}
	if (patient->path_error != -EMSGSIZE) {
		complaint_add(words, " %d, as far as routers tell.", mtu);
		return VERDICT_OK;
	}
	while (fitting > SMALLEST_MTU && fitting + HEADER_ROOM > (unsigned int)mtu)
		fitting /= 2;
	complaint_add(
		words,
		" %d is too small for the MTU of %u: only small messages pass. Give both ends "
		"--mtu %u.",
		mtu, patient->settings->mtu, fitting);
	return VERDICT_PROBLEM;
}

static enum verdict examine_answer(struct patient *patient, struct complaint *words)
{
	struct way way = way_of(patient);
	struct complaint complaint;
	bool has_answered;

	if (patient->path_error == -ECONNREFUSED && !device_has_gid(patient->settings, way.peer)) {
		complaint_add(words,
			      " The host is there, but nothing has UDP port %u (ICMP port "
			      "unreachable). Start the server there with --addr %s, or open its "
			      "firewall.",
			      patient->settings->port, address_text(way.peer).text);
		return VERDICT_PROBLEM;
	}
	if (probe_connection_manager(patient, &has_answered, &complaint)) {
		complaint_add(words, " Cannot ask: %s.", complaint.text);
		return VERDICT_PROBLEM;
	}
	if (has_answered) {
		complaint_add(words, " RoCEv2 answers: a request for an unused port was rejected.");
		return VERDICT_OK;
	}
	complaint_add(words, " Nothing answers a connection request.");
	if (patient->path_error == -EHOSTUNREACH || patient->path_error == -ENETUNREACH ||
	    patient->path_error == -EACCES || patient->path_error == -EPERM)
		complaint_add(words, " A router or firewall says: %s.",
			      strerror(-patient->path_error));
	word_silent_route(words, &way);
	return VERDICT_PROBLEM;
}

const struct examination peer_examinations[] = {
	{ "source", examine_source, true },
	{ "route", examine_route, true },
	{ "path MTU", examine_path_mtu },
	{ "answer", examine_answer },
	{ NULL },
};

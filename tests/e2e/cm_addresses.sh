#!/bin/bash
# Which addresses rdma_cm takes for its own, and which it refuses.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
# shellcheck source=tests/e2e/lib/rping.sh
. "$E2E_LIB/rping.sh"
need ss

ETHERNET_IP=203.0.113.7

only_loopback_is_bound() {
	local bound

	bound=$(ss -Hltun | awk '{ print $5 }' | sort -u)
	[[ $bound == 127.0.0.1:4791 ]] || fail "the sockets are bound to: $bound"
}

# own_address LISTEN-ADDRESS CONNECT-ADDRESS
own_address() {
	echo "from $2 to $1"
	start_cm_server -- "${RPING[@]}" -s -a "$1"
	only_loopback_is_bound
	run client client -- "${RPING[@]}" -c -a "$2"
	finish server
	expect_pings client
}

# With the default settings, every address of the machine works, and none is opened to others.
# The host's name gets an address on a veth, as not every kernel has the dummy driver.
ip link add eth0 type veth peer name eth0-peer
ip address add $ETHERNET_IP/24 dev eth0
ip link set eth0 up
ip link set eth0-peer up
printf '127.0.0.1 localhost\n%s %s\n' $ETHERNET_IP "$HOSTNAME" >"$work/hosts"
chmod a+r "$work/hosts"
mount --bind "$work/hosts" /etc/hosts
topology address
own_address 0.0.0.0 localhost
own_address 0.0.0.0 "$HOSTNAME"
own_address $ETHERNET_IP $ETHERNET_IP
own_address ::1 ::1

expect_address_error() {
	start client client -- "${RPING[@]}" -c -a "$1"
	finish client 255
	expect client RDMA_CM_EVENT_ADDR_ERROR
}

# The route to a neighbour leaves by eth0, which is not the default device's.
expect_address_error 203.0.113.8

# A device on one veth does not reach the server by the other, though its own route works.
topology veth4
ip -n server address add 198.51.100.1/24 dev veth6
ip -n client address add 198.51.100.2/24 dev veth6
start_cm_server -- "${RPING[@]}" -s
expect_address_error 198.51.100.1
run client client -- "${RPING[@]}" -c -a "$server_ip"
finish server
expect_pings client
expect_nothing_left

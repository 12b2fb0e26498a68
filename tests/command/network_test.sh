#!/bin/bash
# How the command reads interfaces, in a network namespace of its own: network_test.sh UROCE
# shellcheck disable=SC2016,SC2317 # Inner shells expand the variables; run_tests calls the tests.
set -u
# shellcheck source=tests/command/checks.sh
source "$(dirname "$0")/checks.sh"

if [[ ! -e /proc/net/if_inet6 ]] || ! ip link add probe type veth peer name probe-peer; then
	echo "SKIP: needs IPv6 and veth" >&2
	exit 77
fi

# add_link NAME ADDRESS...: with no address but those.
add_link() {
	local address

	ip link add "$1" type veth peer name "$1-peer"
	ip link set "$1" addrgenmode none
	ip link set "$1-peer" addrgenmode none
	ip link set "$1-peer" up
	ip link set "$1" up
	for address in "${@:2}"; do
		# shellcheck disable=SC2086 # An address may bring its flags.
		ip address add $address dev "$1"
	done
}

device() {
	"$uroce" run "$@" -- sh -c 'echo $UROCE_NETDEV $UROCE_MTU $UROCE_ADDRESSES'
}

test_the_order_of_the_gid_table() {
	add_link full "fd00::1/64 nodad" 10.0.0.1/24 "fe80::1/64 nodad" "10.0.0.2/24 label full:x"
	prints "full 1024 fe80::1,10.0.0.1,10.0.0.2,fd00::1" device --netdev full
	prints "full 1024 10.0.0.2" device --addr 10.0.0.2
	prints "full 1024 fe80::1" device --addr fe80::1%full
	prints "lo 4096 127.0.0.1,::1" device --netdev lo
	refuses "10.0.0.1 is not an address of lo" --addr 10.0.0.1 --netdev lo
}

test_ipv4_stays_second_beside_two_link_local_addresses() {
	add_link two "fe80::1/64 nodad" "fe80::2/64 nodad" 10.1.0.1/24
	[[ $(device --netdev two) == "two 1024 fe80::"?",10.1.0.1,fe80::"? ]] || fail order
}

test_a_tentative_address_is_left_out_if_it_will_stay_so() {
	add_link cut 10.2.0.1/24
	ip link set cut-peer down
	until [[ $(ip link show cut) == *NO-CARRIER* ]]; do sleep 0.02; done
	ip address add fe80::1/64 dev cut
	prints "cut 1024 10.2.0.1" device --netdev cut
	refuses "not as tentative" --addr fe80::1%cut
}

test_a_tentative_address_is_waited_for() {
	add_link new 10.3.0.1/24
	until [[ $(ip link show new) == *"state UP"* ]]; do sleep 0.02; done
	ip ntable change name ndisc_cache dev new retrans 100
	ip address add fe80::1/64 dev new
	prints "new 1024 fe80::1,10.3.0.1" device --netdev new
}

test_the_mtu_fits_the_interface() {
	add_link sized 10.4.0.1/24
	prints "sized 512 10.4.0.1" device --netdev sized --mtu 512
	refuses "use --mtu 1024" --netdev sized --mtu 2048
	ip link set sized mtu 4192
	prints "sized 4096 10.4.0.1" device --netdev sized
	ip link set sized mtu 4191
	prints "sized 2048 10.4.0.1" device --netdev sized
	ip link set sized mtu 300
	refuses "too small" --netdev sized
}

test_an_interface_that_cannot_serve() {
	add_link bare
	refuses "bare has no usable address" --netdev bare
	ip link set bare down
	refuses "ip link set bare up" --netdev bare
	exits 125 "ip link set lo up" unshare --net "$uroce" run -- true
}

run_tests

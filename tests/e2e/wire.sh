#!/bin/bash
# What crosses a veth is RoCEv2 as others know it: tshark decodes it, and Scapy agrees on the ICRC.
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
need ibv_rc_pingpong ib_write_bw ethtool tcpdump tshark
/usr/bin/python3 -c 'import scapy' 2>/dev/null || skip "python3-scapy is not installed"

traffic() {
	local operation

	pair ibv_rc_pingpong -g 1 -n 3 -s 1
	pair ibv_rc_pingpong -g 1 -n 3 -s 5001
	pair ibv_ud_pingpong -g 1 -n 3 -s 333
	for operation in write read; do
		pair "ib_${operation}_bw" -F -n 5 -s 7
		pair "ib_${operation}_bw" -F -n 5 -s 9001
	done
	pair ib_atomic_bw -F -n 5 -A FETCH_AND_ADD
	pair ib_atomic_bw -F -n 5 -A CMP_AND_SWAP
}

# capture TOPOLOGY SERVER-ADDRESS
capture() {
	local file=$work/$1.pcap side tcpdump

	topology "$1"
	# With its offloads on, a veth carries a run of packets as one.
	for side in server client; do
		ip netns exec $side ethtool -K "$1" tx off gso off gro off tx-udp-segmentation off \
			>/dev/null
	done
	ip netns exec server tcpdump -i "$1" -Z root -s 2048 -B 16384 --immediate-mode -U -w - udp \
		>"$file" 2>"$work/tcpdump-$1.log" &
	tcpdump=$!
	wait_until grep -qs 'listening on' "$work/tcpdump-$1.log"
	traffic
	# Once a last datagram is in the file, so is all that came before it.
	ip netns exec client bash -c "echo end-of-capture >/dev/udp/$2/9"
	wait_until grep -qa end-of-capture "$file"
	kill $tcpdump
	wait $tcpdump
	expect "tcpdump-$1" '^0 packets dropped by kernel'
}

capture veth4 192.0.2.1
capture veth6 2001:db8::1
/usr/bin/python3 "$E2E_LIB/check_wire.py" "$work/veth4.pcap" "$work/veth6.pcap"

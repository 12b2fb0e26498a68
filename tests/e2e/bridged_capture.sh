#!/bin/bash
# `tcpdump -i any` on a bridge sees each frame come in and go out. That is no retransmission, and
# neither is the same packet in --pcap's file, merged with tcpdump's.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
need ibv_rc_pingpong tcpdump mergecap

ip link add bridge0 up type bridge
host=0
for side in server client; do
	ip netns add $side
	ip link add "to-$side" up master bridge0 type veth peer name veth4 netns $side
	ip -n $side address add "192.0.2.$((++host))/24" dev veth4
	ip -n $side link set lo up
	ip -n $side link set veth4 up
done
is_forwarding() {
	[[ $(bridge link show dev "to-$1") == *forwarding* && $(ip -n "$1" link show veth4) == *"state UP"* ]]
}
wait_until is_forwarding server
wait_until is_forwarding client
topology veth4
side_flags[client]+=" --pcap $work/client.pcap"

tcpdump -i any -Z root -B 32768 -s 66000 --immediate-mode -U -w - udp >"$work/any.pcap" \
	2>"$work/tcpdump.log" &
tcpdump=$!
wait_until grep -qs 'listening on' "$work/tcpdump.log"
pair ibv_rc_pingpong -g 1 -e -n 10 -s 5000
ip netns exec client bash -c 'echo end-of-capture >/dev/udp/192.0.2.1/9'
wait_until grep -qa end-of-capture "$work/any.pcap"
kill $tcpdump
wait $tcpdump
mergecap -w "$work/merged.pcapng" "$work/any.pcap" "$work/client.pcap"

# Prints what the client sent, without frame numbers and times.
sent() {
	"$UROCE" decode "$1" 2>"$work/decode.log" | grep -oE '192\.0\.2\.2(:[0-9]+)? +> .*' | sort
}

# A stalled machine may cause true retransmissions, so the client's own record is the measure.
sent "$work/client.pcap" >"$work/expected"
(($(wc -l <"$work/expected") >= 50)) || fail "the client's packets are missing"
for file in any.pcap merged.pcapng; do
	sent "$work/$file" >"$work/seen"
	diff "$work/expected" "$work/seen" >"$work/diff.log" || fail "$file shows other packets"
	expect decode 'seen already at another point'
	expect_lawful "$work/$file"
done

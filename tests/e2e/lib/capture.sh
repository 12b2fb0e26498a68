# shellcheck shell=bash
# Records a veth as a third party sees it.
# shellcheck disable=SC2154
need ethtool tcpdump

# capture TOPOLOGY SERVER-ADDRESS CMD...: the UDP that CMD causes goes to $work/TOPOLOGY.pcap,
# and after it one datagram to port 9.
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
	"${@:3}"
	# Once a last datagram is in the file, so is all that came before it.
	ip netns exec client bash -c "echo end-of-capture >/dev/udp/$2/9"
	wait_until grep -qa end-of-capture "$file"
	kill $tcpdump
	wait $tcpdump
	expect "tcpdump-$1" '^0 packets dropped by kernel'
	expect_lawful "$file"
}

# shellcheck shell=bash
# Runs others' programs, and shows by their packets that the data took no other way than uroce:
# most of them would as happily use TCP or shared memory.
# shellcheck disable=SC2154
need python3

PCAP=$work/client.pcap

# A laptop has a network interface beside lo. A veth stands in: not every kernel has dummy.
add_ethernet() {
	ip link add eth0 type veth peer name eth0-peer
	ip address add 203.0.113.7/24 dev eth0
	ip link set eth0 up
	ip link set eth0-peer up
}

# run_recorded PROGRAM...: as "client".
run_recorded() {
	echo "$topology: $*"
	run client client --pcap "$PCAP" -- "$@"
	python3 "$E2E_LIB/opcodes.py" "$PCAP" >"$work/packets.log"
	expect_lawful "$PCAP"
}

# recorded_pair TCP-PORT PROGRAM...: like `pair`.
recorded_pair() {
	start server server -- "${@:2}"
	await_server server "$1"
	run_recorded "${@:2}" "$server_ip"
	finish server
}

# expect_carried KIND BYTES: at least so many, to and from the client, in opcodes.py's terms.
expect_carried() {
	local bytes

	bytes=$(awk -v kind="$1" '$1 == kind { print $3 }' "$work/packets.log")
	((${bytes:-0} >= $2)) || fail "$1 packets carried ${bytes:-0} bytes, not $2"
}

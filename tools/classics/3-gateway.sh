#!/bin/bash
# UNREACHABLE: a route to our own subnet leads through a gateway that does not forward.
# shellcheck source=tools/classics/stage.sh
. "$(dirname "$0")/stage.sh"

# The gateway is a third host on the link, which the server bridges.
add_host gateway
ip -n server link add eth0 type bridge
ip -n server address add 192.168.0.1/24 dev eth0
ip -n server link set eth0 up
for host in client:2 gateway:254; do
	ip -n server link add "to-${host%:*}" master eth0 up type veth peer name eth0 netns "${host%:*}"
	ip -n "${host%:*}" address add "192.168.0.${host#*:}/24" dev eth0
	ip -n "${host%:*}" link set eth0 up
done
# Debian's dtest first meets its server over TCP, which is let past the bad route.
ip -n client route add 192.168.0.0/24 dev eth0 table 100
ip -n client rule add ipproto tcp table 100

for host in server:1 client:2; do
	echo "roce u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 \"192.168.0.${host#*:} 0\" \"\"" \
		>"${host%:*}.conf"
done
chmod a+r ./*.conf

try() {
	DAT_OVERRIDE=server.conf serve uroce run --addr 192.168.0.1 -- dtest -P roce -b 64
	await_tcp_port 15828
	DAT_OVERRIDE=client.conf on client uroce run --addr 192.168.0.2 "$@" -- \
		dtest -P roce -b 64 -h 192.168.0.1 | grep -E '^client|uroce:|UNREACH|PASSED|^\[exit'
	stop_server
}

say "The failure. The short timeout only spares us a minute's wait."
admin client ip route add 192.168.0.0/25 via 192.168.0.254
try --cm-timeout 100

say "The fix"
admin client ip route del 192.168.0.0/25
try

#!/bin/bash
# Status 12 on link-local GIDs, where UD works: RC also needs its ACKs, and they are lost.
# shellcheck source=tools/classics/stage.sh
. "$(dirname "$0")/stage.sh"

# Both ends are on one host, so that uroce can ask the other for its side of the story.
cable server eth0 192.168.0.1/24 client eth0 192.168.0.2/24
ip -n server link set eth0 addrgenmode none
ip -n server -6 address flush dev eth0
ip -n server address add fe80::1/64 dev eth0 nodad
ip -n server address add fe80::2/64 dev eth0 nodad

# try PROGRAM [FLAG...]: the flags are for the server.
try() {
	serve uroce run --addr fe80::1 "${@:2}" -- "$1" -g 0 -s 128
	await_tcp_port 18515
	on server uroce run --addr fe80::2 -- "$1" -g 0 -s 128 localhost | grep -v 'address:'
	stop_server
}

say "The rule stands for a driver or a switch that loses ACKs. UD has none, and works."
try ibv_ud_pingpong --fault 'drop op=ACK dir=tx'

say "The failure"
try ibv_rc_pingpong --fault 'drop op=ACK dir=tx'

say "The fix"
try ibv_rc_pingpong

#!/bin/bash
# REJECTED 28 from a server that speaks another protocol, and "No such device" from rping.
# shellcheck source=tools/classics/stage.sh
. "$(dirname "$0")/stage.sh"

cable server eth0 192.168.0.1/24 client eth0 192.168.0.2/24
cable server eth1 192.168.1.1/24 client eth1 192.168.1.2/24
device=(--addr 192.168.0.1)

say "The first failure: the address is eth1's, and the device is on eth0"
on server uroce run "${device[@]}" -- rping -s -a 192.168.1.1

say "The second: ucmatose calls an rsockets server, which has the same default port"
serve uroce run "${device[@]}" -- rstream -b 192.168.0.1 -C 10 -I 1 -S 64
await_cm_listener
on server uroce trace on --cm
on server uroce run "${device[@]}" -- ucmatose -s 192.168.0.1
on server uroce trace off
on server uroce stat | grep -E '^server|cm_|listener'
on server grep -E 'cm_(rx|tx)' server.log

say "The fix: the right client, for the server that is still running"
on server uroce run "${device[@]}" -- rstream -s 192.168.0.1 -C 10 -I 1 -S 64
stop_server

#!/bin/bash
# ADDR_ERROR: another interface's subnet overlaps that of the RDMA interface, and wins.
# shellcheck source=tools/classics/stage.sh
. "$(dirname "$0")/stage.sh"

add_host office
cable client rdma0 10.2.0.2/8 server rdma0 10.1.0.1/8
cable client eth0 10.1.7.7/16 office eth0 10.1.7.1/16

serve uroce run --addr 10.1.0.1 -- ib_send_bw -R -F -n 100
await_cm_listener

say "The failure"
on client uroce run --addr 10.2.0.2 -- ib_send_bw -R -F -n 100 10.1.0.1
on client uroce doctor --addr 10.2.0.2 10.1.0.1

say "The fix"
admin client ip route add 10.1.0.1 dev rdma0
on client uroce doctor --addr 10.2.0.2 10.1.0.1 | grep -E '^client|route|answer|^\[exit'
on client uroce run --addr 10.2.0.2 -- ib_send_bw -R -F -n 100 10.1.0.1 |
	grep -E '^client|uroce:|#bytes|^ 65536|^\[exit'
stop_server

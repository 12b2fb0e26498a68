#!/bin/bash
# ucx_perftest's tag, put and get on rc_verbs and ud_verbs. It cannot check data; mpi.sh does.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
# shellcheck source=tests/e2e/lib/middleware.sh
. "$E2E_LIB/middleware.sh"
need ucx_perftest

UCX_PORT=13337
ITERATIONS=20
RC=rc_verbs,ud_verbs # UCX sets RC connections up over UD

# ucx TRANSPORTS TEST SIZE KIND
ucx() {
	recorded_pair $UCX_PORT env "UCX_TLS=$1" ucx_perftest -t "$2" -s "$3" -n $ITERATIONS -w 1
	expect client "^Final: +$ITERATIONS "
	expect_no server 'UCX +(ERROR|WARN)'
	expect_no client 'UCX +(ERROR|WARN)'
	expect_carried "$4" $(($3 * ITERATIONS))
}

topology address
ucx $RC tag_lat 1000 RC_SEND
add_ethernet
ucx $RC tag_bw 262144 RC_READ_RESPONSE # by rendezvous
ucx $RC ucp_put_bw 65536 RC_WRITE
ucx $RC ucp_get 65536 RC_READ_RESPONSE
for test in tag_lat ucp_put_bw ucp_get; do
	ucx ud_verbs $test 65536 UD_SEND
done

# UCX drops a datagram unless it finds its own address in the GRH, by IPv4's or IPv6's layout.
for place in veth4 veth6; do
	topology $place
	ucx ud_verbs tag_lat 1000 UD_SEND
done
expect_nothing_left

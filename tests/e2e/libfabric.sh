#!/bin/bash
# fi_pingpong on the verbs provider's three kinds of endpoint, with the data checked.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
# shellcheck source=tests/e2e/lib/middleware.sh
. "$E2E_LIB/middleware.sh"
need fi_pingpong

FABRIC_PORT=47592
ITERATIONS=4

# fabric PROVIDER ENDPOINT SIZE KIND
fabric() {
	recorded_pair $FABRIC_PORT fi_pingpong -p "$1" -e "$2" -S "$3" -I $ITERATIONS -c
	expect client "^[0-9km]+ +$ITERATIONS +=$ITERATIONS "
	expect_carried "$4" $((2 * $3 * ITERATIONS))
}

topology address
fabric verbs dgram 1024 UD_SEND
# libfabric makes connections only from an interface other than lo.
add_ethernet
fabric verbs msg 65536 RC_SEND
fabric 'verbs;ofi_rxm' rdm 1024 RC_SEND

topology veth4
fabric 'verbs;ofi_rxm' rdm 1048576 RC_READ_RESPONSE # by rendezvous
expect_nothing_left

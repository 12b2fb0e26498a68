#!/bin/bash
# crossing.sh LINK TEST: two programs on two addresses call each other.
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/../e2e/lib/e2e.sh"

topology loopback
# The client itself judges what it is told.
allow_explanation REJECTED
start_cm_server -- OURS=127.0.0.1 THEIRS=127.0.0.2 "$2" winner
run client client -- env OURS=127.0.0.2 THEIRS=127.0.0.1 "$2" loser
stop server

#!/bin/bash
# peers.sh LINK TOPOLOGY PUPPET TEST [CASE...]
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/../e2e/lib/e2e.sh"

allow_explanation ''
topology "$2"
afar=()
if [[ $2 == veth4 ]]; then
	side_flags=([server]="--addr 192.0.2.1" [client]="--addr 192.0.2.2")
	afar=(PEER_IS_AFAR=1)
fi
start server server --mtu 1024 -- "$3"
await_output server listening
run client client --mtu 1024 -- env "${afar[@]}" "${@:4}"
stop server
cat "$work/client.log"

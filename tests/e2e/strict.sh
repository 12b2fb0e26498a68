#!/bin/bash
# Correct stock programs pass --strict without a finding, and --memlock stops one as ulimit -l would.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
need ibv_rc_pingpong ibv_ud_pingpong ib_write_lat rping udaddy rstream

topology address
side_flags[server]+=' --strict'
side_flags[client]+=' --strict'
# rping may close its channel under its event thread. That is a note, and no finding.
allow_explanation '^uroce: strict: note: rdma_get_cm_event was called on a channel that is closed'

# These send from the buffer that they receive into.
pair ibv_rc_pingpong -g 1 -c -e -n 50
pair ibv_ud_pingpong -g 1 -c -n 50
# It changes its buffer when it sees the reply in memory.
pair ib_write_lat -F -n 20 -s 4096
cm_pair rping -s -V -C 10 -- rping -c -V -C 10 -a "$server_ip"
# It fills its send queue with unsignalled requests, once.
cm_pair udaddy -- udaddy -s "$server_ip"
cm_pair rstream -S 70000 -C 5 -I 5 -T v -- rstream -S 70000 -C 5 -I 5 -T v -s "$server_ip"

start limited server --memlock 64K -- ibv_rc_pingpong -g 1 -s 1048576
finish limited 1
expect limited 'ibv_reg_mr failed: .* 1 MiB asked, 0 bytes registered, limit 64 KiB'

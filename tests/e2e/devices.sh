#!/bin/bash
# The stock tools that list and describe devices see an active Ethernet port.
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
need ibv_devices ibv_devinfo ibstat

# describe TOPOLOGY GID-REGEX
describe() {
	topology "$1"
	run devices client -- ibv_devices
	expect devices '^\s+uroce0\s+[0-9a-f]{16}$'

	run devinfo client -- ibv_devinfo -v
	expect devinfo 'hca_id:\s+uroce0$'
	expect devinfo 'state:\s+PORT_ACTIVE'
	expect devinfo "active_mtu:\s+$mtu "
	expect devinfo 'link_layer:\s+Ethernet'
	expect devinfo "GID\[ +1\]:\s+$2, RoCE v2"

	run ibstat client -- ibstat
	expect ibstat "^CA 'uroce0'"
	expect ibstat 'State: Active'
	expect ibstat 'Physical state: LinkUp'
	expect ibstat 'Link layer: Ethernet'
}

describe address ::ffff:127.0.0.1
describe loopback ::ffff:127.0.0.2
describe veth4 ::ffff:192.0.2.2
describe veth6 2001:db8::2

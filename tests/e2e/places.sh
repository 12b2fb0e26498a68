#!/bin/bash
# The device is there after dlopen and exec, without IPv6 or a home, and beside real devices.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
# shellcheck source=tests/e2e/lib/subject.sh
. "$E2E_LIB/subject.sh"
need python3 ibv_devices

build_subject cc -shared -fPIC
succeeds dlopen -- "$HELPERS/late_loader" "$subject"
expect dlopen '^opened uroce0'

# A program that execs with the device open leaves its successor a working one.
build_subject cc
succeeds exec -- python3 -c '
import ctypes, os, sys
verbs = ctypes.CDLL("libibverbs.so.1")
verbs.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_void_p)
assert verbs.ibv_open_device(ctypes.c_void_p(verbs.ibv_get_device_list(None)[0]))
os.execv("/bin/sh", ["sh", "-c", sys.argv[1]])' "$subject"
expect_nothing_left

sysctl -qw net.ipv6.conf.all.disable_ipv6=1
launcher=("$HELPERS/no_ipv6")
succeeds no_ipv6 -- "$subject"
start wants_ipv6 client --addr ::1 -- true
finish wants_ipv6 125
expect wants_ipv6 '::1 is not a local address'
launcher=()
expect_nothing_left

# A host with a NIC and Soft-RoCE, whose socket belongs to no process that the user can see.
mount -t tmpfs tmpfs /sys/module
mkdir /sys/module/rdma_rxe
mkdir /run/class
cp -a /sys/class/net /run/class/
mkdir -p /run/class/infiniband/mlx5_0 /run/class/infiniband_verbs/uverbs0
echo mlx5_0 >/run/class/infiniband_verbs/uverbs0/ibdev
mount --bind /run/class /sys/class
python3 -c '
import signal, socket
held = socket.socket(type=socket.SOCK_DGRAM)
held.bind(("", 4791))
signal.pause()' &
holder=$!
wait_until grep -q ':12B7 ' /proc/net/udp
start beside_rxe client -- true
finish beside_rxe 125
expect beside_rxe "taken by the kernel's Soft-RoCE; .* another --port"
succeeds other_port --port 4792 -- "$subject"
run devices client --port 4792 -- sh -c 'ibv_devices && ls /sys/class/infiniband'
expect devices uroce0
expect_no devices mlx5
kill $holder
wait $holder || true

read_only() {
	mount --rbind "$1" "$1"
	mount -o remount,bind,ro "$1"
}

# As in a container with a read-only root, where only /dev/shm can be written.
mkdir /run/home
read_only /run/home
read_only /tmp
launcher=(env -u XDG_RUNTIME_DIR -u TMPDIR HOME=/run/home)
succeeds read_only -- "$subject"
[[ $(ls /dev/shm) == uroce-* ]]
read_only /dev/shm
start nowhere client -- true
finish nowhere 125
expect nowhere "found nowhere to write the device's files; set TMPDIR"

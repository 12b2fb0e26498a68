# shellcheck shell=bash
# A QEMU guest that runs this machine's programs on Debian's kernel. Source it after e2e.sh, whose
# sandbox keeps the guest's tap to itself. $GUEST_KERNEL is what fetch-kernel printed.
#
#   guest_boot rxe | plain   with rxe0 on eth0, or with no RDMA module at all
#   guest CMD...             runs it there as root, with no input; gives its output and status
#   guest_halt
#
# The guest sees this machine's files read-only, and may go on seeing a file as it first read it.
# It can write to its own /run, where $TMPDIR is. GID index 1 of rxe0 is $GUEST_IP.
# shellcheck disable=SC2154
GUEST_LIB=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
TAP=tap0
TAP_MTU=4200 # room for a path MTU of 4096
HOST_IP=198.51.100.1 HOST_IP6=2001:db8:100::1
GUEST_IP=198.51.100.2 GUEST_IP6=2001:db8:100::2
COMMAND_PORT=2323
STATUS_MARK=$'\036'

declare -A GUEST_MODULES=(
	[plain]="virtio_pci virtio_net 9pnet_virtio 9p"
	[rxe]="virtio_pci virtio_net 9pnet_virtio 9p crc32_generic rdma_ucm rdma_rxe"
)
QEMU=(qemu-system-x86_64 -nodefaults -display none -no-reboot -smp 2)

# make_initramfs KIND FILE
make_initramfs() {
	local root=$work/initramfs modules module

	rm -rf "$root"
	mkdir -p "$root/host"
	cp /bin/busybox "$root"
	cp "$GUEST_LIB/guest-init" "$root/init"
	read -ra modules <<<"${GUEST_MODULES[$1]}"
	modprobe --dirname "$GUEST_KERNEL" --set-version "$guest_version" --show-depends --all \
		"${modules[@]}" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
		while read -r module; do
			cp "$module" "$root"
			echo "${module##*/}"
		done >"$root/modules"
	printf '%s=%q\n' KIND "$1" MTU $TAP_MTU IP $GUEST_IP IP6 $GUEST_IP6 PORT $COMMAND_PORT \
		SERVER "$GUEST_LIB/guest-serve" >"$root/settings"
	(cd "$root" && find . | busybox cpio -o -H newc 2>/dev/null) >"$2"
}

# In a nested VM /dev/kvm may open and yet run nothing. A kernel that finds no disk ends QEMU.
kvm_works() {
	[[ -w /dev/kvm ]] && timeout 5 "${QEMU[@]}" -accel kvm -cpu host -m 256 \
		-kernel "$guest_image" -append panic=-1 &>/dev/null
}

make_tap() {
	ip tuntap add $TAP mode tap
	sysctl -qw net.ipv6.conf.$TAP.accept_dad=0
	ip address add $HOST_IP/24 dev $TAP
	ip address add $HOST_IP6/64 dev $TAP
	ip link set $TAP mtu $TAP_MTU up
}

guest_is_ready() {
	! is_gone "$guest_pid" || fail "the guest stopped"
	grep -q guest-is-ready "$work/console.log" && guest true 2>/dev/null
}

# Also sets $guest_version, the kernel's, and $guest_accel, kvm or tcg.
guest_boot() {
	need qemu-system-x86_64 busybox modprobe rdma
	guest_version=$(ls "${GUEST_KERNEL:?must be what fetch-kernel prints}/lib/modules")
	guest_image=$GUEST_KERNEL/boot/vmlinuz-$guest_version
	[[ ${guest_accel-} ]] || { kvm_works && guest_accel=kvm || guest_accel=tcg; }
	make_initramfs "$1" "$work/initramfs.cpio"
	make_tap

	: >"$work/console.log"
	# With no virtio header on the tap, runs of packets are cut up before the guest sees them.
	"${QEMU[@]}" -accel "$guest_accel" -cpu max -m 2G -serial stdio \
		-kernel "$guest_image" -initrd "$work/initramfs.cpio" \
		-append "console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable" \
		-virtfs local,path=/,mount_tag=host,readonly=on,security_model=none,multidevs=remap \
		-netdev tap,id=cable,ifname=$TAP,script=no,downscript=no,vnet_hdr=off \
		-device virtio-net-pci,netdev=cable,romfile= </dev/null &>>"$work/console.log" &
	guest_pid=$!
	DEADLINE=180 wait_until guest_is_ready || fail "the guest did not come up"
}

guest() (
	local line

	exec <>"/dev/tcp/$GUEST_IP/$COMMAND_PORT" || exit 125
	echo "${*@Q}" >&0
	while IFS= read -r line; do
		if [[ $line == *"$STATUS_MARK"* ]]; then
			printf %s "${line%"$STATUS_MARK"*}"
			exit "${line##*"$STATUS_MARK"}"
		fi
		printf '%s\n' "$line"
	done
	exit 125
)

guest_halt() {
	kill "$guest_pid"
	wait "$guest_pid" || true
	ip link delete $TAP
}

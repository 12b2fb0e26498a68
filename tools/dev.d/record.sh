# shellcheck shell=bash
# [uroce | rxe]: record the traces of pcap/reference again; rxe runs in two QEMU guests
[[ $# -le 1 && ${1-uroce} == @(uroce|rxe) ]] || die "usage: tools/dev record [uroce | rxe]"
(($#)) || set -- uroce rxe
need_packages build sandbox record
kernel=
if [[ $* == *rxe ]]; then
	need_packages interop
	kernel=$(tools/interop/fetch-kernel)
fi
build_tree "$BUILD-test" -DUROCE_WERROR=ON
for stack; do
	UROCE=$BUILD-test/bin/uroce GUEST_KERNEL=$kernel STACK=$stack tools/record/run \
		>"$BUILD-test/traces.tar"
	mkdir -p "pcap/reference/$stack"
	tar -C "pcap/reference/$stack" --no-same-owner --no-same-permissions -xf "$BUILD-test/traces.tar"
done

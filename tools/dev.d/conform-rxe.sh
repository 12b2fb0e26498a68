# shellcheck shell=bash
# [FLAG...]: run `uroce conform` against the kernel's rxe, in a QEMU guest
[[ $(uname -m) == x86_64 ]] || die "the guest runs this machine's programs, and is x86-64"
need_packages build demo sandbox interop
kernel=$(tools/interop/fetch-kernel)
build_tree "$BUILD-test" -DUROCE_WERROR=ON
say "Booting the guest"
UROCE=$BUILD-test/bin/uroce GUEST_KERNEL=$kernel tools/interop/conform default "$@"

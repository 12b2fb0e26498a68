# shellcheck shell=bash
# [ROUNDS]: measure stock perftest on uroce beside the bare UDP ceiling of this machine
[[ $# -le 1 && ${1-5} =~ ^[1-9][0-9]*$ ]] || die "usage: tools/dev bench [ROUNDS]"
need_packages build demo sandbox bench
build_tree "$BUILD-test" -DUROCE_WERROR=ON
UROCE=$BUILD-test/bin/uroce ROUNDS=${1-5} tools/bench/run

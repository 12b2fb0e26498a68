# shellcheck shell=bash
# [ROUNDS | check]: measure perftest beside the bare UDP ceiling, or `uroce check` beside tshark
if [[ $* == check ]]; then
	need_packages build bench bench-check
	build_tree "$BUILD-test" -DUROCE_WERROR=ON
	exec python3 tools/bench/check.py "$BUILD-test/bin/uroce"
fi
[[ $# -le 1 && ${1-5} =~ ^[1-9][0-9]*$ ]] || die "usage: tools/dev bench [ROUNDS | check]"
need_packages build demo sandbox bench
build_tree "$BUILD-test" -DUROCE_WERROR=ON
UROCE=$BUILD-test/bin/uroce ROUNDS=${1-5} tools/bench/run

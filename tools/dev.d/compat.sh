# shellcheck shell=bash
# [RELEASE...]: run the programs of other rdma-core releases, from conda-forge, on one build
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/uroce
CASES=(rc rc-N uc ud srq xsrq rping flush)
WORK=$BUILD-test/compat

fetch() {
	[[ ! -x $CACHE/rdma-core-$1/bin/rping ]] || return 0
	command -v micromamba >/dev/null ||
		die "this needs micromamba, a single program: get it from your distribution, or as" \
			"the Installation page of the Mamba manual says, and put it on the PATH"
	say "Fetching rdma-core $1 into $CACHE"
	micromamba create --quiet --yes --prefix "$CACHE/rdma-core-$1" --channel conda-forge \
		"rdma-core=$1" >/dev/null || die "could not fetch rdma-core $1"
}

# run_case RELEASE CASE
run_case() {
	local prefix=$CACHE/rdma-core-$1 flush=$WORK/flush-$1

	if [[ $2 == flush ]]; then
		cc -DWITH_FLUSH -I"$prefix/include" tests/compat/flush.c -o "$flush" \
			-L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -libverbs || return
	fi
	UROCE=$BUILD-test/bin/uroce tests/compat/run default "$prefix" "$2" "$flush"
}

(($#)) || set -- 53 57 59 63 64 65
for release; do
	[[ $release == +([0-9]) ]] || die "usage: tools/dev compat [RELEASE...], such as 65"
	fetch "$release"
done
need_packages build sandbox compat
say "Building in $BUILD-test"
cmake -S . -B "$BUILD-test" -DUROCE_WERROR=ON >/dev/null
cmake --build "$BUILD-test" --parallel "$JOBS" --target uroce uroce_provider announce >/dev/null
mkdir -p "$WORK"

failures=0
printf '%-7s' release
printf ' %6s' "${CASES[@]}"
for release; do
	printf '\n%-7s' "$release"
	for case in "${CASES[@]}"; do
		result=ok
		run_case "$release" "$case" &>"$WORK/$release-$case.log" ||
			result=FAIL failures=$((failures + 1))
		printf ' %6s' $result
	done
done
echo
((failures == 0)) || die "$failures failed; the logs are in $WORK"

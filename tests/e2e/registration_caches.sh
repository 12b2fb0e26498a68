#!/bin/bash
# UCX and libfabric programs that free and reuse large buffers move the right bytes, with their
# registration caches on, and uroce has nothing to say. So they do in a default Docker container.
# links: default
# not sanitized: it is about glibc's allocator
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
# shellcheck source=tests/e2e/lib/middleware.sh
. "$E2E_LIB/middleware.sh"

UCX=(env "UCX_TLS=rc_verbs,ud_verbs" UCX_RNDV_THRESH=65536)
ways=(malloc realloc mmap madvise heap heap_realloc)

# churn CARRIER COMMAND-PREFIX...: every buffer stays registered between its trips, and is
# registered anew when other pages come to its address.
churn() {
	local side way

	echo "${launcher[*]} $*"
	run client client -- "${@:2}" "$HELPERS/churn_$1" "${ways[@]}"
	expect_no client 'UCX +(ERROR|WARN)'
	for side in parent child; do
		for way in "${ways[@]}"; do
			expect client "^$side $way: ([0-9]+) buffers, \\1 cached, [1-9][0-9]* renewed$"
		done
	done
}

# Without a cache the count is 0, so it does show the cache.
churn_uncached() {
	run client client -- "${@:2}" "$HELPERS/churn_$1" malloc
	expect client '^parent malloc: [0-9]+ buffers, 0 cached'
}

# has_carrier CARRIER PACKAGE
has_carrier() {
	[[ -x $HELPERS/churn_$1 ]] && return
	skip_part "built without $2"
	return 1
}

topology address
add_ethernet

if has_carrier ucx libucx-dev; then
	churn_uncached ucx "${UCX[@]}" UCX_IB_REG_METHODS=direct UCX_RCACHE_ENABLE=n
	for scheme in get_zcopy put_zcopy; do
		churn ucx "${UCX[@]}" UCX_RNDV_SCHEME=$scheme
	done
	launcher=("$HELPERS/container_gate")
	churn ucx "${UCX[@]}"
	launcher=()
fi

if has_carrier fabric libfabric-dev; then
	churn_uncached fabric env FI_MR_CACHE_MONITOR=disabled
	for by_write in 0 1; do
		churn fabric env FI_MR_CACHE_MONITOR=memhooks FI_OFI_RXM_USE_RNDV_WRITE=$by_write
	done
	launcher=("$HELPERS/container_gate")
	churn fabric env FI_MR_CACHE_MONITOR=memhooks
	launcher=()
	# libfabric asks for the kind of userfaultfd that most kernels give only to root.
	if "$HELPERS/container_gate" --allows userfaultfd; then
		# 1.17 leaves page faults unanswered, so it hangs once a watched mapping grows.
		unprivileged=() ways=(malloc mmap)
		churn fabric env FI_MR_CACHE_MONITOR=userfaultfd
	else
		skip_part "userfaultfd is not allowed here"
	fi
fi
expect_nothing_left

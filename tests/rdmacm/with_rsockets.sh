#!/bin/bash
# Inside `uroce run`: with_rsockets.sh first|last CMD... puts librspreload.so at that end of the list.
set -eu

for library in /usr/lib/*/rsocket/librspreload.so /usr/lib*/rsocket/librspreload.so; do
	[[ -e $library ]] || continue
	if [[ $1 == first ]]; then
		LD_PRELOAD=$library:$LD_PRELOAD exec "${@:2}"
	fi
	LD_PRELOAD=$LD_PRELOAD:$library exec "${@:2}"
done
echo "SKIP: librspreload.so is not installed" >&2
exit 77

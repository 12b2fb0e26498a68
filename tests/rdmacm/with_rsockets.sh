#!/bin/bash
# Inside `uroce run`: with_rsockets.sh first|last CMD... puts librspreload.so at that end of the list.
set -eu
shopt -s nullglob

found=(/usr/lib/*/rsocket/librspreload.so /usr/lib*/rsocket/librspreload.so)
if ((${#found[@]} == 0)); then
	echo "SKIP: librspreload.so is not installed" >&2
	exit 77
fi
if [[ $1 == first ]]; then
	LD_PRELOAD=${found[0]}:$LD_PRELOAD
else
	LD_PRELOAD=$LD_PRELOAD:${found[0]}
fi
exec "${@:2}"

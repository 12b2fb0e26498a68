# shellcheck shell=bash
# N: build, then show classic failure N of docs/troubleshooting.md, its explanation and its fix
scripts=(tools/classics/"${1-}"-*.sh)
if (($# != 1)) || [[ ! -f ${scripts[0]} ]]; then
	for script in tools/classics/[0-9]-*.sh; do
		name=${script##*/}
		echo "  ${name%%-*}  $(sed -n '2s/^# //p' "$script")" >&2
	done
	die "classic takes one of these numbers"
fi
need_packages build demo sandbox classic
build_tree "$BUILD" -DUROCE_TESTS=OFF
UROCE=$BUILD/bin/uroce "${scripts[0]}"

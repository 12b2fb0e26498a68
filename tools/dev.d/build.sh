# shellcheck shell=bash
# [CMAKE-OPTION...]: build build/bin/uroce
need_packages build
build_tree "$BUILD" "$@"
say "Built $BUILD/bin/uroce"

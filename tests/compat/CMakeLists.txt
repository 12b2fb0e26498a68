# tools/dev compat and the install test build these. They are here for clang-tidy to know their flags.
add_library(built_elsewhere OBJECT EXCLUDE_FROM_ALL flush.c ../e2e/lib/sample/has_mtu.c)

# The subject of tests/e2e/stat.sh.
add_executable(stuck stuck.c)
target_link_libraries(stuck PRIVATE ibverbs)

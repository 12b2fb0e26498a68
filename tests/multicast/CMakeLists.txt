set(sandbox ${PROJECT_SOURCE_DIR}/tests/support/sandbox)

add_executable(multicast_burst_test burst_test.c)
target_link_libraries(multicast_burst_test PRIVATE verbs_fixture)

add_test(NAME multicast_burst COMMAND ${sandbox} ${UROCE_BIN_DIR}/uroce run --
	$<TARGET_FILE:multicast_burst_test>)
set_tests_properties(multicast_burst PROPERTIES LABELS verbs SKIP_RETURN_CODE 77 TIMEOUT 300)

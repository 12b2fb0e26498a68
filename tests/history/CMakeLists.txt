add_executable(history_test history_test.c)
target_link_libraries(history_test PRIVATE explain_said)
target_compile_options(history_test PRIVATE -g)
add_test(NAME history COMMAND ${PROJECT_SOURCE_DIR}/tests/support/sandbox ${UROCE_BIN_DIR}/uroce run
	-- $<TARGET_FILE:history_test>)
set_tests_properties(history PROPERTIES LABELS verbs SKIP_RETURN_CODE 77 TIMEOUT 300)

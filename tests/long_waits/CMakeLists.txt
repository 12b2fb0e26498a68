pkg_check_modules(RDMACM QUIET librdmacm)
if(RDMACM_FOUND)
	add_executable(long_waits_test long_waits_test.c)
	target_link_libraries(long_waits_test PRIVATE explain_said rdmacm_fixture)
	add_test(NAME explain_long_waits COMMAND ${PROJECT_SOURCE_DIR}/tests/support/sandbox
		${UROCE_BIN_DIR}/uroce run -- $<TARGET_FILE:long_waits_test>)
	set_tests_properties(explain_long_waits PROPERTIES LABELS verbs SKIP_RETURN_CODE 77 TIMEOUT 300)
endif()

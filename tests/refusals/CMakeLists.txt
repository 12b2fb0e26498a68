# What Linux refuses whatever the NIC. These programs know only stock libraries.
pkg_check_modules(RDMACM IMPORTED_TARGET librdmacm)
if(NOT RDMACM_FOUND)
	add_test(NAME refusals COMMAND sh -c "echo 'SKIP: built without librdmacm'; exit 77")
	set_tests_properties(refusals PROPERTIES LABELS verbs SKIP_RETURN_CODE 77)
	return()
endif()

foreach(topic host capability)
	add_executable(refusals_${topic}_test ${topic}_test.c)
	target_link_libraries(refusals_${topic}_test PRIVATE explain_said rdmacm_fixture)
endforeach()

set(sandbox ${PROJECT_SOURCE_DIR}/tests/support/sandbox --privileged)
add_test(NAME refusals_host COMMAND ${sandbox} ${CMAKE_CURRENT_SOURCE_DIR}/with_routes.sh
	${UROCE_BIN_DIR}/uroce run --netdev eth0 -- $<TARGET_FILE:refusals_host_test>)
add_test(NAME refusals_capability COMMAND ${sandbox}
	${UROCE_BIN_DIR}/uroce run -- $<TARGET_FILE:refusals_capability_test>)
set_tests_properties(refusals_host refusals_capability PROPERTIES LABELS verbs SKIP_RETURN_CODE 77
	TIMEOUT 300)

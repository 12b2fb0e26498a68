set(sandbox ${PROJECT_SOURCE_DIR}/tests/support/sandbox)

add_executable(link_udp_test udp_test.c fixture.c)
target_link_libraries(link_udp_test PRIVATE test_suite uroce_link)
foreach(io uring sockets)
	add_test(NAME link_udp_${io} COMMAND ${sandbox} $<TARGET_FILE:link_udp_test>)
	set_tests_properties(link_udp_${io} PROPERTIES LABELS unit SKIP_RETURN_CODE 77 TIMEOUT 300
		ENVIRONMENT LINK_IO=${io})
endforeach()

add_executable(link_guest_test guest_test.c)
target_link_libraries(link_guest_test PRIVATE verbs_fixture)
add_test(NAME link_guest COMMAND ${sandbox} ${UROCE_BIN_DIR}/uroce run --pcap /run/tmp/guest.pcap
	-- $<TARGET_FILE:link_guest_test>)
set_tests_properties(link_guest PROPERTIES LABELS verbs SKIP_RETURN_CODE 77 TIMEOUT 300)

add_executable(harness_specimens specimens.c)
target_link_libraries(harness_specimens PRIVATE test_suite)
add_test(NAME harness COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/harness_test.py
	$<TARGET_FILE:harness_specimens> $<TARGET_FILE:container_gate>)
set_tests_properties(harness PROPERTIES LABELS command SKIP_RETURN_CODE 77 TIMEOUT 300
	ENVIRONMENT UROCE=$<TARGET_FILE:uroce>)

set(sandbox ${PROJECT_SOURCE_DIR}/tests/support/sandbox)

add_library(agent_fixture STATIC fixture.c)
target_link_libraries(agent_fixture PUBLIC test_suite uroce_common Threads::Threads)
target_compile_definitions(agent_fixture PRIVATE AGENT_PATH="${UROCE_LIB_DIR}/uroce-agent")
add_dependencies(agent_fixture uroce_agent)

foreach(name IN ITEMS channel life requests slots spawn users)
	add_executable(agent_${name}_test ${name}_test.c)
	target_link_libraries(agent_${name}_test PRIVATE agent_fixture)
	set(privilege "")
	if(name STREQUAL users)
		set(privilege --privileged)
	endif()
	add_test(NAME agent_${name}_test
		COMMAND ${sandbox} ${privilege} $<TARGET_FILE:agent_${name}_test>)
	set_tests_properties(agent_${name}_test PROPERTIES LABELS unit SKIP_RETURN_CODE 77
		TIMEOUT 300)
endforeach()

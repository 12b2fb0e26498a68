# Without libFuzzer the targets are only compiled, which lets the linters see them.
function(uroce_fuzzer name runs)
	if(NOT UROCE_FUZZ)
		add_library(fuzz_${name} OBJECT ${name}.c)
	else()
		add_executable(fuzz_${name} ${name}.c)
		target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -static-libsan)
		add_test(NAME fuzz_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run
			$<TARGET_FILE:fuzz_${name}> -seed=1 -runs=${runs})
		set_tests_properties(fuzz_${name} PROPERTIES LABELS unit SKIP_RETURN_CODE 77
			TIMEOUT 300)
	endif()
	target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
	add_dependencies(fuzzers fuzz_${name})
endfunction()

add_custom_target(fuzzers)
uroce_fuzzer(wire 100000 uroce_wire)
uroce_fuzzer(engine 20000 uroce_engine)
uroce_fuzzer(cm 3000 uroce_cm)
uroce_fuzzer(agent 5000 uroce_agent_core)
uroce_fuzzer(capture 300 uroce_replay)
uroce_fuzzer(rule 20000 uroce_faults)
uroce_fuzzer(script 10000 uroce_script)
